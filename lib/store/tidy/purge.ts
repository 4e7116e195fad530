import { type Deadline, hasPassed } from '../../base/clock.ts';
import { checkName, isStoreId, nameOf, prefixOf, STORE_KINDS, TRASH, trashKey } from '../../format/keys.ts';
import type { PurgeResult } from '../../shapes/store.ts';
import { listAll, pages } from '../../storage/object-store.ts';
import type { Runtime, Store } from '../state/runtime.ts';
import { fetchSnapshot } from '../state/snapshot.ts';
import { deleteTransfers, underWayMs } from './transfers.ts';

/**
 * Deletes a store that no manifest names, if it has a marker. Data with neither is reported and left alone.
 * False if the time ran out first.
 */
export async function purge(store: Store, deadline: Deadline): Promise<boolean> {
  const { objects, storeId } = store;
  const marker = await objects.head(trashKey(storeId));
  if (!marker) {
    store.report('orphaned', { storeId });
    return true;
  }
  // The marker outlives the data by the grace period, to catch writers that had not heard of the deletion.
  const isLastPass = store.clock.nowMs() - marker.modifiedMs >= store.graceMs;
  for (const kind of STORE_KINDS) {
    for await (const { items } of pages((cursor) => objects.list(prefixOf(kind, storeId), cursor))) {
      if (items.length === 0) continue;
      await objects.delete(items.map(({ key }) => key));
      if (hasPassed(deadline)) return false;
    }
  }
  // Until then, a later transfer may be one that a new store of this name is using.
  await deleteTransfers(store, isLastPass ? marker.modifiedMs + underWayMs(store) : marker.modifiedMs);
  if (!isLastPass) return true;
  await objects.delete([marker.key]);
  store.report('purged', { storeId });
  return true;
}

/** Purges every deleted store that had this name. */
export async function purgeDeleted(runtime: Runtime, name: string, deadline: Deadline): Promise<PurgeResult> {
  checkName(name);
  const marked = (await listAll(runtime.objects, TRASH)).map(({ key }) => key.slice(TRASH.length));
  // A deletion that failed halfway leaves a marker on a store that lives.
  const live = (await fetchSnapshot(runtime, name))?.manifest?.storeId;
  const deleted = marked.filter((storeId) => isStoreId(storeId) && nameOf(storeId) === name && storeId !== live);
  for (const [purged_stores, storeId] of deleted.entries())
    if (!(await purge({ ...runtime, storeId }, deadline))) return { purged_stores, complete: false };
  return { purged_stores: deleted.length, complete: true };
}
