import pMap from 'p-map';
import { groupBy } from '../../base/lists.ts';
import { type Span, spansOf } from '../../base/spans.ts';
import {
  decodeLookup,
  distancesOf,
  fileOf,
  type LookupColumn,
  lookupHash,
  lookupKey,
} from '../../format/lookup-files.ts';
import type { TableEntry } from '../../format/manifest.ts';
import type { Store } from '../state/runtime.ts';
import { loadDerived } from './summary-files.ts';

const FILES_AT_ONCE = 16;

/** At least the positions of the table's records that have one of these values. Undefined if its lookups cannot tell. */
export async function lookUp(
  store: Store,
  { path, first, summary }: TableEntry,
  column: LookupColumn,
  values: readonly string[],
): Promise<Span[] | undefined> {
  const files = summary?.lookups;
  if (!files) return undefined;
  const search = async ([file, hashes]: [number, number[]]): Promise<number[] | undefined> => {
    const entries = await loadDerived(store, store.lookups, lookupKey(path, column, file), decodeLookup);
    return entries && hashes.flatMap((hash) => Array.from(distancesOf(entries, hash), (distance) => first + distance));
  };
  const found = await pMap(
    groupBy(values.map(lookupHash), (hash) => fileOf(hash, files)),
    search,
    { concurrency: FILES_AT_ONCE },
  );
  return found.every((positions) => positions !== undefined) ? spansOf(found.flat()) : undefined;
}
