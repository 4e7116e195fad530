import { quote, RolloutStoreError } from '../../base/errors.ts';
import { MANIFESTS, manifestKey, STORE_NAME, trashKey } from '../../format/keys.ts';
import { encodeTombstone, newManifest, TOMBSTONE_BYTES } from '../../format/manifest.ts';
import { listAll } from '../../storage/object-store.ts';
import { swapManifest, writing } from './commit.ts';
import type { Runtime, Snapshot } from './runtime.ts';
import { fetchSnapshot, openStore } from './snapshot.ts';

export const storeUri = (runtime: Runtime, name: string): string => runtime.objects.uri(manifestKey(name));

/** The id is new, so a name that is used again inherits nothing. */
export async function createStore(runtime: Runtime, name: string): Promise<void> {
  const tried: string[] = [];
  const read = (): Promise<Snapshot | undefined> => fetchSnapshot(runtime, name);
  await swapManifest<Snapshot | undefined, unknown>(runtime, name, await read(), read, (snapshot) => {
    const holder = snapshot?.manifest?.storeId;
    if (holder && tried.includes(holder)) return { result: undefined };
    if (holder)
      throw new RolloutStoreError(
        'ALREADY_EXISTS',
        `A store named ${quote(name)} exists; use it, or choose another name`,
      );
    // A new id for each try: an earlier one may have landed, been used and been deleted since.
    const storeId = `${name}-${runtime.randomId()}`;
    tried.push(storeId);
    return writing(runtime, newManifest(storeId, runtime.clock.nowMs()));
  });
}

export async function listStores(runtime: Runtime): Promise<string[]> {
  return (await listAll(runtime.objects, MANIFESTS))
    .filter(({ key, bytes }) => key.endsWith('.json') && bytes >= TOMBSTONE_BYTES)
    .map(({ key }) => key.slice(MANIFESTS.length, -'.json'.length))
    .filter((name) => STORE_NAME.test(name))
    .sort();
}

/** Frees the name at once. Cleanup purges the data, which it finds by the marker. */
export async function deleteStore(runtime: Runtime, name: string): Promise<void> {
  const [{ storeId }, start] = await openStore(runtime, name);
  await runtime.objects.put(trashKey(storeId), new Uint8Array());
  const read = (): Promise<Snapshot | undefined> => fetchSnapshot(runtime, name);
  await swapManifest<Snapshot | undefined, void>(runtime, name, start, read, (snapshot) =>
    snapshot?.manifest?.storeId === storeId
      ? { write: encodeTombstone(storeId), result: () => {} }
      : { result: undefined },
  );
  runtime.manifests.delete(name);
}
