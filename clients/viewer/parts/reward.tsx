import type { VNode } from 'preact';
import { sum } from '../../../lib/base/lists.ts';
import { decimal } from '../format.ts';

export interface GroupRewards {
  readonly rewards: readonly number[];
  /** Of the finite rewards. */
  readonly mean: number | null;
  readonly isFlat: boolean;
}

/** A rollout that is under way has none, whatever its turns carry. */
export const finalReward = ({ reward, done }: { reward?: number | null; done?: boolean }): number | null =>
  done === false ? null : (reward ?? null);

export function rewardsOf(rollouts: readonly Parameters<typeof finalReward>[0][]): GroupRewards {
  const rewards = rollouts.flatMap((rollout) => finalReward(rollout) ?? []).map(Number);
  const finite = rewards.filter(Number.isFinite);
  const isFlat = rewards.length > 1 && new Set(rewards).size === 1;
  return {
    rewards,
    isFlat,
    mean: finite.length === 0 ? null : isFlat ? (finite[0] as number) : sum(finite, Number) / finite.length,
  };
}

/** Rewards have no fixed scale, so one is coloured by which side of its group's mean it is on. */
export function rewardClass(reward: number | null, mean: number | null): string {
  if (reward !== null && !Number.isFinite(Number(reward))) return 'reward not-finite';
  if (reward === null || mean === null) return 'reward';
  return `reward ${Number(reward) > mean ? 'above' : Number(reward) < mean ? 'below' : ''}`;
}

export function Reward({ value, mean = null }: { value: number | null; mean?: number | null }): VNode {
  return <span class={rewardClass(value, mean)}>{decimal(value)}</span>;
}
