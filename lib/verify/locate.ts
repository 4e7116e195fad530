import { hasCode, RolloutStoreError } from '../base/errors.ts';
import { isStoreId, manifestKey, nameOf, prefixOf, STORE_KINDS, trashKey } from '../format/keys.ts';
import { listAllFolders } from '../storage/object-store.ts';
import type { Runtime } from '../store/state/runtime.ts';
import { openStore } from '../store/state/snapshot.ts';

/** `openStore` for a command that is given a storage, or two. If the store is not there, it says where it looked. */
export const locateStore: typeof openStore = (runtime, name) =>
  openStore(runtime, name).catch((error) => explainAbsence(runtime, name, error));

/** The prefixes, and their store ids, of all data under this name that has no marker for cleanup to purge it. */
export async function unmarkedData({ objects }: Runtime, name: string): Promise<[prefix: string, storeId: string][]> {
  const found: [string, string][] = [];
  for (const kind of STORE_KINDS) {
    for (const storeId of await listAllFolders(objects, `${kind}/`)) {
      if (!isStoreId(storeId) || nameOf(storeId) !== name || (await objects.head(trashKey(storeId)))) continue;
      found.push([prefixOf(kind, storeId), storeId]);
    }
  }
  return found;
}

async function explainAbsence(runtime: Runtime, name: string, error: unknown): Promise<never> {
  if (!hasCode(error, 'NOT_FOUND')) throw error;
  const [left] = await unmarkedData(runtime, name);
  const cure = left
    ? `its data is still at ${runtime.objects.uri(left[0])}, so restore the manifest`
    : 'check the name and the storage';
  throw new RolloutStoreError('NOT_FOUND', `There is no store at ${runtime.objects.uri(manifestKey(name))}; ${cure}`);
}
