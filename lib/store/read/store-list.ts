// A page of the stores, in natural order. Tags are in the manifests, so it reads one for each store that it looks at.

import { pMapIterable } from 'p-map';
import { type Deadline, hasPassed } from '../../base/clock.ts';
import { hasCode, messageOf, RolloutStoreError } from '../../base/errors.ts';
import type { Manifest } from '../../format/manifest.ts';
import type { StoreEntry, StoresQuery } from '../../shapes/catalog.ts';
import { compareNaturally, isPicked } from '../../shapes/store-search.ts';
import { listStores, storeUri } from '../state/catalog.ts';
import type { Runtime } from '../state/runtime.ts';
import { openStore } from '../state/snapshot.ts';

export interface Listing<More> {
  readonly query: StoresQuery;
  /** Of any other store the caller learns nothing, not even as a cursor. */
  readonly reaches: (name: string) => boolean;
  readonly deadline: Deadline;
  readonly atOnce: number;
  /** What else to say of a store that is picked. */
  readonly describe?: (manifest: Manifest) => Promise<More>;
}

type Entry<More> = StoreEntry & Partial<More>;

export async function pageOfStores<More extends object>(
  runtime: Runtime,
  listing: Listing<More>,
): Promise<{ stores: Entry<More>[]; next?: string }> {
  const { query, reaches, deadline, atOnce } = listing;
  const { from, limit } = query;
  const names = (await listStores(runtime))
    .filter((name) => reaches(name) && (from === undefined || compareNaturally(name, from) >= 0))
    .sort(compareNaturally);
  const stores: Entry<More>[] = [];
  const concurrency = Math.min(atOnce, limit ?? atOnce);
  let seen = 0;
  for await (const entry of pMapIterable(names, (name) => entryOf(runtime, name, listing), { concurrency })) {
    if (entry) stores.push(entry);
    const next = names[++seen];
    if (next === undefined || !(stores.length === limit || hasPassed(deadline))) continue;
    if (limit !== undefined) return { stores, next };
    const message = 'There are more stores than one request can read; give a limit, and follow next';
    throw new RolloutStoreError('TOO_LARGE', message, { timedOut: true });
  }
  return { stores };
}

/** A store that is damaged must not keep the others from being listed. */
async function entryOf<More extends object>(
  runtime: Runtime,
  name: string,
  { query, describe }: Listing<More>,
): Promise<Entry<More> | undefined> {
  const entry: StoreEntry = { name, uri: storeUri(runtime, name), tags: [] };
  try {
    const [, { manifest }] = await openStore(runtime, name);
    entry.tags = manifest.tags ?? [];
    if (isPicked(entry, query)) Object.assign(entry, await describe?.(manifest));
  } catch (error) {
    if (hasCode(error, 'NOT_FOUND')) return undefined;
    if (!hasCode(error, 'INTERNAL')) throw error;
    entry.error = messageOf(error);
  }
  return isPicked(entry, query) ? (entry as Entry<More>) : undefined;
}
