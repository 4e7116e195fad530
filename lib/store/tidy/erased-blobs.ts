import { eraOf, prefixOf } from '../../format/keys.ts';
import type { Manifest } from '../../format/manifest.ts';
import { pages } from '../../storage/object-store.ts';
import type { TableStore } from '../state/runtime.ts';
import { checkFiles } from '../tables/check.ts';
import { payloadsOf } from '../tables/payloads.ts';

/** The tables are scanned once for this many payloads. */
const NAMES_AT_ONCE = 1_000_000;

/**
 * Deletes the payloads from before `era` that no table needs, nor `needed`. That is safe however long it stalls: no seal
 * takes a record that points at one of them any more, and no add that is acknowledged puts one.
 */
export async function deleteUnusedBlobs(
  store: TableStore,
  manifest: Manifest,
  era: number,
  needed: ReadonlySet<string>,
): Promise<void> {
  const { objects, storeId } = store;
  const prefix = prefixOf('blobs', storeId);
  let [names, after, unused]: [string[], string, string[]] = [[], '', []];
  for await (const { items, next } of pages((cursor) => objects.list(prefix, cursor))) {
    for (const { key } of items) if (eraOf(key.slice(prefix.length)) < era) names.push(key.slice(prefix.length));
    const last = names.at(-1);
    if (last === undefined || (next !== undefined && names.length < NAMES_AT_ONCE)) continue;
    const isCovered = (blob: string): boolean =>
      !(eraOf(blob) >= era) && blob > after && (next === undefined || blob <= last);
    unused = unused.concat(await unusedAmong(store, manifest, names, isCovered));
    [names, after] = [[], last];
  }
  const doomed = unused.filter((blob) => !needed.has(blob));
  if (doomed.length > 0) await objects.delete(doomed.map((blob) => prefix + blob));
}

/** `isCovered` says whether a payload would be among `names` if it were stored. */
async function unusedAmong(
  store: TableStore,
  manifest: Manifest,
  names: readonly string[],
  isCovered: (blob: string) => boolean,
): Promise<string[]> {
  const isUsed = new Map(names.map((name) => [name, false]));
  for (const table of manifest.tables) {
    let isSuspect = false;
    for await (const blobs of payloadsOf(store, table)) {
      for (const blob of blobs) {
        if (isUsed.has(blob)) isUsed.set(blob, true);
        else if (isCovered(blob)) isSuspect = true;
      }
    }
    // If a flipped bit has changed a name, the payload that it stood for only seems to be unused.
    if (isSuspect) await checkFiles(store.objects, table.path);
  }
  return names.filter((name) => !isUsed.get(name));
}
