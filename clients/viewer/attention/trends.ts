// What a run's curves show that its owner should look at. The latest tenth of its steps is set against the earlier ones.

import { groupBy, sum } from '../../../lib/base/lists.ts';
import { finiteCount, metricsOf, rewardTotal, truncatedShare } from '../curves/measures.ts';
import type { StepRow } from '../curves/read-curve.ts';
import { counted, decimal, percent } from '../format.ts';

const LEAST_STEPS = 3;
/** A share of fewer rollouts or groups says little. */
const LEAST_COUNT = 20;
const [MANY_TRUNCATED, MANY_FLAT] = [0.2, 0.75];
/** A fall must be this many standard errors, so that it is no noise, and this many deviations, so that it matters. */
const [FALL_ERRORS, FALL_DEVIATIONS] = [3, 0.5];

export interface Trend {
  readonly text: string;
  /** Where to look. */
  readonly step: number;
  /** The label whose rollouts to list there. */
  readonly flagged?: string;
}

/** The rows of some steps in a row. */
type Stretch = readonly StepRow[];

/** Of some values: how many, their sum, and the sum of their squares. */
type Moments = readonly [count: number, total: number, squares: number];

export function trendsIn(all: readonly StepRow[]): Trend[] {
  const rows = all.filter(({ key }) => key !== null);
  const rewarded = stretchesOf(rows.filter(({ rollouts }) => rollouts > 0));
  const rates = metricsOf(rows).filter(({ isRate }) => isRate);
  const ofRates = rates.flatMap(({ title, of, basis }) => {
    const stretches = stretchesOf(rows.filter((row) => of(row) != null));
    const momentsOf = (row: StepRow): Moments => {
      const [count] = basis(row);
      return [count, Number(of(row)) * count, Number(of(row)) * count];
    };
    return [...onset(title, stretches, momentsOf), ...fall(title, stretches, momentsOf)];
  });
  return [...notFinite(rows), ...fall('The reward', rewarded, rewardMoments), ...ofRates, ...waste(rewarded.at(-1))];
}

/** In order, and the last is whole. */
function stretchesOf(rows: readonly StepRow[]): Stretch[] {
  const steps = [...groupBy(rows, ({ key }) => key).values()];
  const width = Math.max(LEAST_STEPS, Math.round(steps.length / 10));
  return Array.from({ length: Math.ceil(steps.length / width) }, (_, nth) =>
    steps.slice(-(nth + 1) * width, steps.length - nth * width).flat(),
  ).reverse();
}

const lastStep = (stretch: Stretch): number => Number(stretch.at(-1)?.key);

function named(stretch: Stretch): string {
  const [first, last] = [stretch[0]?.key, lastStep(stretch)];
  return first === last ? `step ${last}` : `steps ${first} to ${last}`;
}

const rewardMoments = (row: StepRow): Moments => {
  const { mean, std } = row.reward;
  return [finiteCount(row), rewardTotal(row), finiteCount(row) * (Number(mean) ** 2 + Number(std) ** 2)];
};

function pooled(stretch: Stretch, momentsOf: (row: StepRow) => Moments) {
  const all = stretch.map(momentsOf);
  const [count = 0, total = 0, squares = 0] = [0, 1, 2].map((nth) => sum(all, (moments) => Number(moments[nth])));
  const mean = total / count;
  return { stretch, count, mean, variance: Math.max(0, squares / count - mean ** 2) };
}

function notFinite(rows: readonly StepRow[]): Trend[] {
  const step = rows.find(({ non_finite }) => non_finite > 0)?.key;
  if (step == null) return [];
  const rollouts = counted(
    sum(rows, ({ non_finite }) => non_finite),
    'rollout',
  );
  return [{ text: `The reward is NaN or infinite in ${rollouts}, first at step ${step}`, step }];
}

function fall(name: string, stretches: readonly Stretch[], momentsOf: (row: StepRow) => Moments): Trend[] {
  const earlier = stretches.map((stretch) => pooled(stretch, momentsOf));
  const now = earlier.pop();
  const [best] = earlier.filter(({ count }) => count >= LEAST_COUNT).sort((a, b) => b.mean - a.mean);
  if (!now || !best || now.count < LEAST_COUNT) return [];
  const error = Math.sqrt(best.variance / best.count + now.variance / now.count);
  const deviation = Math.sqrt((best.variance + now.variance) / 2);
  // Sums of equal values differ in their last digits.
  const least = Math.max(FALL_ERRORS * error, FALL_DEVIATIONS * deviation, 1e-9 * Math.abs(best.mean));
  if (!(best.mean - now.mean > least)) return [];
  const [from, to] = [best, now].map(({ mean, stretch }) => `${decimal(mean)} (${named(stretch)})`);
  return [{ text: `${name} fell from ${from} to ${to}`, step: lastStep(now.stretch) }];
}

/** A label that flagged nothing for the first third of its steps, and does now. */
function onset(name: string, stretches: readonly Stretch[], momentsOf: (row: StepRow) => Moments): Trend[] {
  const rows = stretches.flat();
  const step = rows.find((row) => momentsOf(row)[1] > 0)?.key;
  if (step == null) return [];
  const before = rows.filter(({ key }) => Number(key) < step);
  const now = pooled(stretches.at(-1) ?? [], momentsOf);
  if (before.length < rows.length / 3 || pooled(before, momentsOf).count < LEAST_COUNT || now.mean === 0) return [];
  const text = `${name} was 0 before step ${step}, and is ${decimal(now.mean)} in ${named(now.stretch)}`;
  return [{ text, step, flagged: name }];
}

/** Rollouts that teach little. */
function waste(stretch: Stretch = []): Trend[] {
  const many = (least: number, part: (row: StepRow) => number, whole: (row: StepRow) => number, what: string) => {
    const share = sum(stretch, part) / sum(stretch, whole);
    if (sum(stretch, whole) < LEAST_COUNT || share < least) return [];
    return [{ text: `${percent(share)} of ${what} in ${named(stretch)}`, step: lastStep(stretch) }];
  };
  const [rollouts, groups] = [(row: StepRow) => row.rollouts, (row: StepRow) => row.groups];
  return [
    ...many(MANY_TRUNCATED, (row) => truncatedShare(row) * row.rollouts, rollouts, 'rollouts ran out of tokens'),
    ...many(MANY_FLAT, (row) => row.flat_groups, groups, 'groups had one reward throughout'),
  ];
}
