import type { Deadline } from '../../base/clock.ts';
import { viewOf } from '../read/view.ts';
import type { TableStore } from '../runtime.ts';
import { readSnapshot } from '../snapshot.ts';
import { backfillSummaries } from './backfill.ts';
import { saveTotals } from './totals.ts';

/** Brings up to date what makes reads fast. False if the time ran out first. */
export async function refreshSummaries(store: TableStore, deadline: Deadline): Promise<boolean> {
  if (!(await backfillSummaries(store, deadline))) return false;
  const { manifest } = await readSnapshot(store);
  return saveTotals(await viewOf(store, manifest), deadline);
}
