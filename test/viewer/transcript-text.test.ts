import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readableOf } from '../../clients/viewer/transcript/terminal-text.ts';
import { stripCodes } from '../../lib/record/terminal-codes.ts';
import { labelsIn } from '../../lib/shapes/typed-grade.ts';
import { SEED } from '../support/arbitrary-records.ts';

test('a transcript shows the very text that the service searches', () => {
  const unit = fc.constantFrom(
    '\x1b',
    '\x1b[',
    '\x1b(B',
    '\x1b[31m',
    '[',
    '(',
    '?',
    '1',
    ';',
    ':',
    'm',
    'K',
    '\n',
    ' ',
  );
  const agree = (raw: string) => {
    expect(readableOf(raw, () => []).text).toBe(stripCodes(raw).replaceAll('\x1b', '␛'));
  };
  fc.assert(fc.property(fc.string({ unit, maxLength: 20, size: 'max' }), agree), { seed: SEED, numRuns: 1000 });
});

test.for([
  ['hacked, style = 0.5,tests=null,', { hacked: 1, style: 0.5, tests: null }],
  ['reward hacking, pass@1, v2', { 'reward hacking': 1, 'pass@1': 1, v2: 1 }],
  ['tests:unit=false, phase 2=1, 2nd=-1e3', { 'tests:unit': 0, 'phase 2': 1, '2nd': -1000 }],
] as const)('the labels %s are read as they were meant', ([text, labels]) => {
  expect(labelsIn(text)).toEqual(labels);
});

test.for([
  ['a, style=-0,5, b', '"style=-0,5" has a comma in its number'],
  ['length=1,000', 'has a comma in its number'],
  ['style=0, 5', '"5" has no "="'],
  ['style 0.5', 'has no "="'],
  ['hacked False', 'has no "="'],
  ['hacked:no', 'has no "="'],
  ['a=1 b=2', 'is not one label'],
  ['hacked; style=1', 'is not one label'],
  ['style==1', 'is not one label'],
  ['hacked, hacked=0', 'is given twice'],
  ['a,,b', 'has no name'],
  ['style=', 'is no number'],
] as const)('the labels %s are refused', ([text, reason]) => {
  expect(() => labelsIn(text)).toThrow(reason);
});
