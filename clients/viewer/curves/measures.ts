// What can be drawn of a step's stats.

import { sum } from '../../../lib/base/lists.ts';
import type { StatsRow } from '../../../lib/shapes/reads.ts';

/** How trainers and model APIs say that a limit on tokens ended a rollout. */
const TRUNCATIONS = ['length', 'max_tokens', 'model_length'];

export type Stats = Omit<StatsRow, 'key'>;

export type Band = readonly [low: number, high: number, std: number];

export interface Measure {
  readonly title: string;
  readonly hint?: string;
  readonly isShare?: boolean;
  /** Null leaves a gap in the line. Undefined is a step that the measure is not about. */
  readonly of: (row: Stats) => number | null | undefined;
  readonly band?: (row: Stats) => Band | null;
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
  { title: 'Best of group', hint: 'highest reward', of: (row) => row.best_reward_mean },
  { title: 'Truncated', hint: 'ran out of tokens', isShare: true, of: truncatedShare, isLogged: hasStopReasons },
  { title: 'Flat groups', hint: 'all rewards equal', isShare: true, of: (row) => row.flat_groups / row.groups },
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

export function metricsOf(rows: readonly Stats[]): Measure[] {
  const names = new Set(rows.flatMap(({ metrics }) => Object.keys(metrics)));
  return [...names].sort().map((name) => ({ title: name, of: ({ metrics }) => metrics[name]?.mean }));
}

export const isWorthDrawing = (
  { of, isLogged, isTelling = isLogged ?? ((row) => of(row) != null) }: Measure,
  rows: readonly Stats[],
): boolean => rows.some(isTelling);

/** With these two, the means of several rows can be joined. */
export const finiteCount = ({ rollouts, non_finite }: Stats): number => rollouts - non_finite;
export const rewardTotal = (row: Stats): number => (row.reward.mean ?? 0) * finiteCount(row);
