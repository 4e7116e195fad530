// Which rollouts a scan is about.

import { invalid, quote } from '../../../lib/base/errors.ts';
import type { Rollout, Where } from '../../../lib/shapes/reads.ts';
import { operatorsOf } from '../../../lib/shapes/typed-filter.ts';
import type { StoreClient } from '../../typescript/store-client.ts';
import type { ScanOptions } from './options.ts';
import type { Report } from './report.ts';
import { drawSample, lotOf } from './sample.ts';

export const ROW_COLUMNS = ['step', 'reward', 'done', 'num_records', 'include_in_training', 'metrics'];

export const isInShare = ({ sample }: ScanOptions, rollout: Rollout): boolean =>
  !(sample && 'share' in sample) || lotOf(rollout) < sample.share;

/** `where` with one more test of a column, in place of any of the same kind. */
export const narrowed = (where: Where = {}, column: keyof Where, test: object): Where => ({
  ...where,
  [column]: { ...operatorsOf(where[column]), ...test },
});

/** The finished rollouts that pass `where` and are in the sample. */
export async function* chosenRows(
  store: StoreClient,
  as_of: number,
  options: ScanOptions,
  report: Report,
  stop: AbortSignal,
): AsyncGenerator<Rollout> {
  const { where, sample } = options;
  async function* finished(): AsyncGenerator<Rollout> {
    report.counts.under_way = 0;
    for await (const rollout of store.rollouts({ where, columns: ROW_COLUMNS, as_of })) {
      if (stop.aborted) return;
      if (rollout.done === false) report.counts.under_way++;
      else if (isInShare(options, rollout)) yield rollout;
    }
  }
  yield* sample && 'size' in sample ? await drawSample(finished(), sample.size) : finished();
}

/** A misspelt name should come to light before any token is paid for. */
export async function requireLabel(store: StoreClient, { where, compare }: ScanOptions): Promise<void> {
  if (compare === undefined) return;
  const labelled = narrowed(where, `metrics.${compare}`, { is_null: false });
  if ((await store.listRollouts({ where: labelled, columns: ['step'], limit: 1 })).rollouts.length > 0) return;
  throw invalid(
    `--compare: none of these rollouts has the metric ${quote(compare)}; "stats ${store.name}" shows their names`,
  );
}
