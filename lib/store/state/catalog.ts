import { quote, RolloutStoreError } from '../../base/errors.ts';
import { MANIFESTS, manifestKey, STORE_NAME, trashKey } from '../../format/keys.ts';
import { encodeTombstone, type Manifest, namedFilesOf, newManifest, TOMBSTONE_BYTES } from '../../format/manifest.ts';
import { listAll } from '../../storage/object-store.ts';
import { swapManifest, writing } from './commit.ts';
import type { Runtime, Snapshot } from './runtime.ts';
import { fetchSnapshot, openStore } from './snapshot.ts';

export const storeUri = (runtime: Runtime, name: string): string => runtime.objects.uri(manifestKey(name));

/** The id is new, so a name that is used again inherits nothing. `furnish` may put files under it, and name them. */
export async function createStore(
  runtime: Runtime,
  name: string,
  furnish = async (empty: Manifest): Promise<Manifest> => empty,
): Promise<Manifest> {
  const tried: Manifest[] = [];
  const read = (): Promise<Snapshot | undefined> => fetchSnapshot(runtime, name);
  const holder = await swapManifest<Snapshot | undefined, Manifest>(
    runtime,
    name,
    await read(),
    read,
    async (snapshot) => {
      if (snapshot?.manifest) return { result: snapshot.manifest };
      // A new id for each try: an earlier one may have landed, been used and been deleted since.
      const manifest = await furnish(newManifest(`${name}-${runtime.randomId()}`, runtime.clock.nowMs()));
      tried.push(manifest);
      const { write, result } = writing(runtime, manifest);
      return { write, result: (etag) => result(etag).manifest };
    },
  );
  // Now that the name is held, no other try can land.
  const spare = tried.filter(({ storeId }) => storeId !== holder.storeId).flatMap(namedFilesOf);
  if (spare.length > 0) await runtime.objects.delete(spare.map(({ path }) => path));
  const own = tried.find(({ storeId }) => storeId === holder.storeId);
  if (own) return own;
  throw new RolloutStoreError('ALREADY_EXISTS', `A store named ${quote(name)} exists; use it, or choose another name`);
}

export async function listStores(runtime: Runtime): Promise<string[]> {
  return (await listAll(runtime.objects, MANIFESTS))
    .filter(({ key, bytes }) => key.endsWith('.json') && bytes >= TOMBSTONE_BYTES)
    .map(({ key }) => key.slice(MANIFESTS.length, -'.json'.length))
    .filter((name) => STORE_NAME.test(name));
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
