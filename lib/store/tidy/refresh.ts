import type { Deadline } from '../../base/clock.ts';
import { viewOf } from '../read/view.ts';
import { saveTotals } from '../rollouts/stats/totals.ts';
import { backfillSummaries } from '../rollouts/summary/backfill.ts';
import type { TableStore } from '../state/runtime.ts';
import { readSnapshot } from '../state/snapshot.ts';

/** Brings up to date what makes reads fast. False if the time ran out first. */
export async function refreshSummaries(store: TableStore, deadline: Deadline): Promise<boolean> {
  if (!(await backfillSummaries(store, deadline))) return false;
  const { manifest } = await readSnapshot(store);
  return saveTotals(await viewOf(store, manifest), deadline);
}
