// The default curves as of one version, as gzipped JSON. They follow from the summaries, so losing them costs only time.

import { gunzipSync, gzipSync } from 'node:zlib';
import type { AnyStatsRow } from '../shapes/reads.ts';

/** Raise it when a row changes its shape or meaning. Totals in another layout are ignored, and written anew. */
const LAYOUT = 3;

export interface StepTotals {
  readonly step: number | null;
  /** The first records of its rollouts all lie from this position up to `until`. */
  readonly from: number;
  readonly until: number;
  /** Its one row by step, or none if no rollout has a reward or a metric. */
  readonly byStep: readonly AnyStatsRow[];
  readonly byDataset: readonly AnyStatsRow[];
}

export interface Totals {
  readonly version: number;
  /** They hold for views that have this count of hidings. */
  readonly hidings: number;
  readonly steps: readonly StepTotals[];
}

// Not on Node's thread pool, which the simulator's time does not govern.
export const encodeTotals = (totals: Totals): Uint8Array =>
  gzipSync(JSON.stringify({ layout: LAYOUT, ...totals }), { level: 1 });

/** Undefined if they are damaged, which gzip's checksum shows. */
export function decodeTotals(body: Uint8Array): Totals | undefined {
  try {
    const totals = JSON.parse(gunzipSync(body, { chunkSize: 1 << 20 }).toString());
    return totals.layout === LAYOUT ? totals : undefined;
  } catch {
    return undefined;
  }
}
