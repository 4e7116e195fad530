// A curve shows the answers to one question. So a scan unsets what earlier scans under its name still say.

import type { RecordInput } from '../../../lib/record/plain.ts';
import type { StoreClient } from '../../typescript/store-client.ts';
import { History } from './history.ts';
import { metricOf } from './metric.ts';
import type { ScanOptions } from './options.ts';
import { graderOf, graderPrefix } from './question.ts';
import { ROW_COLUMNS } from './rows.ts';
import { inRuns, ROWS_AT_ONCE } from './tasks.ts';

export const WITHDRAWN = { value: null, reason: 'Withdrawn, since the scan under this name has changed.', cited: [] };

export async function* withdrawals(
  store: StoreClient,
  as_of: number,
  options: ScanOptions,
): AsyncGenerator<RecordInput> {
  const { name, where } = options;
  const filters = { grader_id: { contains: graderPrefix(name), ne: graderOf(options) } };
  if ((await store.list({ filters, columns: ['id'], limit: 1, as_of })).records.length === 0) return;
  for await (const run of inRuns(store.rollouts({ where, columns: ROW_COLUMNS, as_of }), ROWS_AT_ONCE)) {
    const labelled = run.filter((rollout) => metricOf(rollout, name) !== undefined);
    if (labelled.length === 0) continue;
    for (const history of await History.of(store, as_of, options, labelled)) {
      if (!history.isOutdated) continue;
      // This scan may have answered it before, in another sample.
      const { answer } = history;
      yield history.annotation(answer && history.isUnchangedSince(answer) ? answer : WITHDRAWN);
    }
  }
}
