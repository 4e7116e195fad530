import { expect, test } from 'vitest';
import { seeded } from '../../clients/cli/demo/chance.ts';
import { trendsIn } from '../../clients/viewer/attention/trends.ts';
import { wilsonInterval } from '../../clients/viewer/curves/measures.ts';
import type { StatsRow } from '../../lib/shapes/reads.ts';

type Row = StatsRow<number>;

/** Steps from 1, of 64 rollouts in 8 groups, whose rewards are 0 or 1. */
const run = (steps: number, meanAt: (step: number) => number, rest: (step: number) => Partial<Row> = () => ({})) =>
  Array.from({ length: steps }, (_, nth): Row => {
    const mean = meanAt(nth + 1);
    const reward = { mean, std: Math.sqrt(mean * (1 - mean)), min: 0, max: 1 };
    const counts = { rollouts: 64, unrewarded: 0, groups: 8, flat_groups: 0, non_finite: 0 };
    const unset = { output_tokens_mean: null, sequences_mean: null, best_reward_mean: null };
    return { key: nth + 1, reward, ...counts, ...unset, metrics: {}, stop_reasons: {}, ...rest(nth + 1) };
  });
const textsIn = (rows: Row[]): string[] => trendsIn(rows).map(({ text }) => text);

test('a run that is level or rises, with the noise of its samples, needs no attention', () => {
  for (let seed = 0; seed < 50; seed++) {
    const chance = seeded(String(seed));
    const sample = (rate: number): number => Array.from({ length: 64 }).filter(() => chance() < rate).length / 64;
    expect(textsIn(run(10 + seed, (step) => sample(0.3 + (seed % 2) * step * 0.01)))).toEqual([]);
  }
  expect(textsIn(run(30, () => 0.1))).toEqual([]);
  expect(textsIn([])).toEqual([]);
});

test('a fall of the reward or of a rate is named, with its steps', () => {
  const held = (step: number) => ({ metrics: { held: { mean: step > 6 ? 0.125 : 0.5, count: 16 } } });
  expect(textsIn(run(9, (step) => (step < 4 ? 0.5 : step < 7 ? 0.75 : 0.25), held))).toEqual([
    'The reward fell from 0.75 (steps 4 to 6) to 0.25 (steps 7 to 9)',
    'held fell from 0.5 (steps 1 to 3) to 0.125 (steps 7 to 9)',
  ]);
});

test('many truncated rollouts and flat groups count only in the latest steps', () => {
  const wasted = (isWasted: (step: number) => boolean) =>
    run(
      9,
      () => 0.5,
      (step) => (isWasted(step) ? { flat_groups: 7, stop_reasons: { length: 16 } } : {}),
    );
  expect(textsIn(wasted((step) => step < 7))).toEqual([]);
  expect(textsIn(wasted((step) => step >= 7))).toEqual([
    '25% of rollouts ran out of tokens in steps 7 to 9',
    '88% of groups had one reward throughout in steps 7 to 9',
  ]);
});

test.for([
  [1, 1, 0.2065, 1],
  [0.5, 100, 0.4038, 0.5962],
  [0, 10, 0, 0.2775],
] as const)('a rate of %d among %d rollouts lies from %d to %d', ([rate, count, low, high]) => {
  expect(wilsonInterval(rate, count)).toEqual([expect.closeTo(low, 3), expect.closeTo(high, 3)]);
});
