import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  contains,
  includes,
  intersect,
  oddOut,
  overlaps,
  positionsIn,
  spansOf,
  subtract,
  unite,
} from '../../lib/base/spans.ts';
import { hidingEverywhere, hidingsAt } from '../../lib/format/hiding.ts';
import { newManifest } from '../../lib/format/manifest.ts';
import { range } from '../support/records.ts';

test('spans behave as sets of positions', () => {
  const positions = fc.array(fc.nat(19));
  fc.assert(
    fc.property(positions, positions, (a, b) => {
      const where = (test: (position: number) => boolean) => range(20).filter(test);
      const [left, right] = [spansOf(a), spansOf(b)];
      expect(positionsIn(unite([...left, ...right]))).toEqual(where((at) => a.includes(at) || b.includes(at)));
      expect(positionsIn(intersect(left, right))).toEqual(where((at) => a.includes(at) && b.includes(at)));
      expect(positionsIn(subtract(left, right))).toEqual(where((at) => a.includes(at) && !b.includes(at)));
      expect(oddOut([left, right])).toEqual(spansOf(where((at) => a.includes(at) !== b.includes(at))));
      for (const span of right) {
        expect(overlaps(left, span)).toBe(positionsIn([span]).some((at) => a.includes(at)));
        expect(contains(left, span)).toBe(positionsIn([span]).every((at) => a.includes(at)));
      }
      expect(where((at) => includes(left, at))).toEqual(where((at) => a.includes(at)));
    }),
  );
});

test('after an erasure, no version has a count of hidings that any had before, so no cached result is reused', () => {
  const rewound = { ...newManifest('run', 0), leastVersion: 6, rewinds: [{ to: 2, version: 5, rows: 3 }] };
  const counts = [rewound, hidingEverywhere(rewound)].flatMap((manifest) =>
    [0, 1].map((at) => hidingsAt(manifest, at)),
  );
  expect(counts).toEqual([0, 1, 2, 3]);
});
