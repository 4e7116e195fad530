// A table that a job finds damaged is marked in the manifest. From then on jobs go around it, reads that need it fail by
// name, and each cleanup raises an alarm, until a repair.

import { gainFeatures } from '../../format/features.ts';
import { damagedOf, type Manifest, type TableEntry, withTable } from '../../format/manifest.ts';
import type { StoredObject } from '../../storage/object-store.ts';
import type { Store } from '../state/runtime.ts';
import { noticeDeletion, readSnapshot, unlessOutdated } from '../state/snapshot.ts';
import { DamagedTable, findDamage } from '../tables/check.ts';
import { looksWhole } from '../tables/listed.ts';
import { commitPending } from './sign.ts';

/** Runs a job's work on these tables. Undefined if it must plan again, because one has left the manifest or is damaged. */
export async function unlessUnusable<T>(
  store: Store,
  tables: readonly TableEntry[],
  work: () => Promise<T>,
): Promise<T | undefined> {
  try {
    return await unlessOutdated(store, { tables }, work);
  } catch (error) {
    if (!(error instanceof DamagedTable) || tables.some(({ path, damage }) => path === error.path && damage))
      return noticeDeletion(store, error);
    await markDamaged(store, error);
    return undefined;
  }
}

/** No sweep touches a table that the manifest names. So if it is still named at the commit, its files are truly lost. */
export async function markDamaged(store: Store, { path, reason }: DamagedTable): Promise<void> {
  const isUnmarked = ({ tables }: Manifest): boolean => tables.some((table) => table.path === path && !table.damage);
  for (let start = await readSnapshot(store); isUnmarked(start.manifest); start = await readSnapshot(store)) {
    const marked = await commitPending(store, start, {
      apply: (manifest) =>
        isUnmarked(manifest)
          ? withTable(gainFeatures(manifest, 'writer', ['damaged-tables']), path, { damage: reason })
          : undefined,
    });
    if (marked) return store.report('table_damaged', { storeId: store.storeId, table: path, reason });
  }
}

/** Finds missing and cut files in a listing that was made after `manifest` was read, at no further request. */
export async function markShortTables(
  store: Store,
  manifest: Manifest,
  listed: ReadonlyMap<string, readonly StoredObject[]>,
): Promise<void> {
  for (const table of manifest.tables) {
    if (table.damage || looksWhole(table, listed.get(table.path) ?? [])) continue;
    const found = await findDamage(store.objects, table.path);
    if (found) await markDamaged(store, found);
  }
}

export function reportDamage(store: Store, manifest: Manifest): void {
  for (const { path, damage } of damagedOf(manifest))
    store.report('table_damaged', { storeId: store.storeId, table: path, reason: damage });
}
