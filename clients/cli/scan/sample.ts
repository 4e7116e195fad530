// A rollout's lot follows from its id alone. So a sample is the same for every question, and a larger one holds a smaller.

import { createHash } from 'node:crypto';
import { groupBy } from '../../../lib/base/lists.ts';
import type { Rollout } from '../../../lib/shapes/reads.ts';

/** A sample of a fixed size is held in memory. */
export const MAX_SAMPLE = 100_000;
const MIN_HELD = 10_000;

export type Sample = { readonly size: number } | { readonly share: number };

interface Drawn {
  readonly rollout: Rollout;
  readonly lot: number;
}

/** From 0 up to 1. */
export const lotOf = ({ rollout_id }: Rollout): number =>
  createHash('sha256').update(rollout_id).digest().readUIntBE(0, 6) / 2 ** 48;

/** Each step's lowest lot, then each step's second lowest, and so on. Any start of that list is even across the steps. */
export async function drawSample(rollouts: AsyncIterable<Rollout>, size: number): Promise<Rollout[]> {
  let held: Drawn[] = [];
  for await (const rollout of rollouts) {
    // Later rollouts only push these further back, so what is dropped here could never return.
    if (held.push({ rollout, lot: lotOf(rollout) }) >= Math.max(MIN_HELD, 2 * size)) held = firstOf(held, size);
  }
  return firstOf(held, size).map(({ rollout }) => rollout);
}

function firstOf(held: Drawn[], size: number): Drawn[] {
  held.sort((a, b) => a.lot - b.lot);
  return [...groupBy(held, ({ rollout }) => rollout.step)]
    .flatMap(([step, all]) => {
      const turn = turnOf(step);
      return all.slice(0, size).map((drawn, round) => ({ drawn, round, turn }));
    })
    .sort((a, b) => a.round - b.round || a.turn - b.turn)
    .slice(0, size)
    .map(({ drawn }) => drawn);
}

/** With its bits reversed, the order is 0, 8, 4, 12, 2…, which spreads a round that does not reach every step. */
function turnOf(step: number | undefined): number {
  if (step === undefined) return 2 ** 32;
  let turn = 0;
  for (let bit = 0; bit < 32; bit++) turn = turn * 2 + ((step >>> bit) & 1);
  return turn;
}
