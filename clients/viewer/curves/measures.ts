// What can be drawn of a step's stats.

import { sum } from '../../../lib/base/lists.ts';
import type { StatsRow } from '../../../lib/shapes/reads.ts';

/** How trainers and model APIs say that a limit on tokens ended a rollout. */
const TRUNCATIONS = ['length', 'max_tokens', 'model_length'];

export type Stats = Omit<StatsRow, 'key'>;

export type Band = readonly [low: number, high: number, std?: number];

/** How many rollouts a mean is of, among how many that its step has. */
export type Basis = readonly [count: number, among: number];

export interface Measure {
  readonly title: string;
  readonly hint?: string;
  readonly isShare?: boolean;
  /** Null leaves a gap in the line. Undefined is a step that the measure is not about. */
  readonly of: (row: Stats) => number | null | undefined;
  readonly band?: (row: Stats) => Band | null;
  readonly basis?: (row: Stats) => Basis;
  /** Whether this row is a reason to draw it. The default is that it has a value. */
  readonly isTelling?: (row: Stats) => boolean;
  /** A run or a dataset with no such row does not log it, and gets no line. */
  readonly isLogged?: (row: Stats) => boolean;
}

/** A step may have labels alone. It then has no point on the curves that are about rewarded rollouts. */
const ofRewarded = (measure: Measure): Measure => ({
  ...measure,
  of: (row) => (row.rollouts > 0 ? measure.of(row) : undefined),
});

const REWARD: Measure = {
  title: 'Reward',
  hint: 'Click a step, or drag to zoom',
  of: ({ reward }) => reward.mean,
  isTelling: (row) => row.rollouts > 0,
  // It stops at the rewards that were seen, so that it suggests no impossible ones.
  band: ({ reward: { mean, std, min, max } }) =>
    mean === null || std === null ? null : [Math.max(Number(min), mean - std), Math.min(Number(max), mean + std), std],
};

export const truncatedShare = ({ stop_reasons, rollouts }: Stats): number =>
  sum(TRUNCATIONS, (reason) => stop_reasons[reason] ?? 0) / rollouts;

export const hasStopReasons = ({ stop_reasons }: Stats): boolean => Object.keys(stop_reasons).length > 0;

/** Those that go beside the reward. */
const HEALTH: readonly Measure[] = [
  { title: 'Best of group', hint: 'reward', of: (row) => row.best_reward_mean },
  { title: 'Truncated', hint: 'ran out of tokens', isShare: true, of: truncatedShare, isLogged: hasStopReasons },
  { title: 'Flat groups', hint: 'all equal', isShare: true, of: (row) => row.flat_groups / row.groups },
  {
    title: 'Output tokens',
    hint: 'per rollout',
    of: ({ output_tokens_mean: mean }) => mean && Math.round(mean * 10) / 10,
  },
  {
    title: 'Sequences',
    hint: 'per rollout',
    of: (row) => row.sequences_mean,
    isTelling: (row) => Number(row.sequences_mean) > 1,
  },
  {
    title: 'Not finite',
    hint: 'left out of the reward',
    isShare: true,
    of: (row) => row.non_finite / row.rollouts,
    isTelling: (row) => row.non_finite > 0,
  },
];

export const OF_REWARDS: readonly Measure[] = [REWARD, ...HEALTH].map(ofRewarded);

export interface Metric extends Measure {
  /** As far as means can tell, its values are 0 and 1, as a label's are. */
  readonly isRate: boolean;
  readonly basis: (row: Stats) => Basis;
}

export const metricNamesOf = (rows: readonly Stats[]): string[] =>
  [...new Set(rows.flatMap(({ metrics }) => Object.keys(metrics)))].sort();

export const metricsOf = (rows: readonly Stats[]): Metric[] =>
  metricNamesOf(rows).map((name) => {
    const of = ({ metrics }: Stats): number | null | undefined => metrics[name]?.mean;
    const countIn = ({ metrics }: Stats): number => metrics[name]?.count ?? 0;
    const isRate = rows.every((row) => isShareOf(of(row) ?? 0, countIn(row)));
    const band = (row: Stats): Band | null => (countIn(row) > 0 ? wilsonInterval(Number(of(row)), countIn(row)) : null);
    return { title: name, of, isRate, basis: (row) => [countIn(row), sizeOf(row)], ...(isRate && { band }) };
  });

const isShareOf = (mean: number, count: number): boolean =>
  mean >= 0 && mean <= 1 && Math.abs(mean * count - Math.round(mean * count)) < 1e-6;

/** Where a rate lies, with 95% confidence. Unlike a standard error, it is wide for one rollout out of one. */
export function wilsonInterval(rate: number, count: number): Band {
  const weight = 1.96 ** 2 / count;
  const reach = Math.sqrt(weight * (rate * (1 - rate) + weight / 4));
  const end = (side: number): number => Math.min(1, Math.max(0, (rate + weight / 2 + side * reach) / (1 + weight)));
  return [end(-1), end(1)];
}

export const sizeOf = ({ rollouts, unrewarded }: Stats): number => rollouts + unrewarded;

export const isWorthDrawing = (
  { of, isLogged, isTelling = isLogged ?? ((row) => of(row) != null) }: Measure,
  rows: readonly Stats[],
): boolean => rows.some(isTelling);

/** With these two, the means of several rows can be joined. */
export const finiteCount = ({ rollouts, non_finite }: Stats): number => rollouts - non_finite;
export const rewardTotal = (row: Stats): number => (row.reward.mean ?? 0) * finiteCount(row);
