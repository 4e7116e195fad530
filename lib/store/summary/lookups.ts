import pMap from 'p-map';
import { groupBy, sum } from '../../base/lists.ts';
import { type Span, spansOf } from '../../base/spans.ts';
import {
  decodeLookup,
  distancesOf,
  encodeLookups,
  fileOf,
  LOOKUP_COLUMNS,
  type LookupColumn,
  lookupHash,
  lookupKey,
} from '../../format/lookup-files.ts';
import type { TableEntry } from '../../format/manifest.ts';
import type { RecordBatch } from '../../record/arrow/apache.cjs';
import { measuredTexts } from '../../summary/from-records.ts';
import type { Store } from '../runtime.ts';

const FILES_AT_ONCE = 16;
const LEAST_ENTRIES_PER_FILE = 64;

/** Takes all of a base table's records, and holds 24 bytes for each. */
export class LookupWriter {
  readonly #store: Store;
  readonly #table: Pick<TableEntry, 'path' | 'first'>;
  readonly #entries = new Map(LOOKUP_COLUMNS.map((column) => [column, [] as Uint32Array[]]));
  #rows = 0;

  constructor(store: Store, table: Pick<TableEntry, 'path' | 'first'>) {
    this.#store = store;
    this.#table = table;
  }

  add(batch: RecordBatch): void {
    this.#rows += batch.numRows;
    for (const [column, parts] of this.#entries) {
      const [positions, hashes] = measuredTexts(batch, column, lookupHash);
      const entries = new Uint32Array(2 * batch.numRows);
      for (let row = 0; row < batch.numRows; row++) {
        entries[2 * row] = (positions[row] as number) - this.#table.first;
        entries[2 * row + 1] = hashes[row] as number;
      }
      parts.push(entries);
    }
  }

  /** Answers how many files each column has. */
  async finish(): Promise<number> {
    const { objects, bounds } = this.#store;
    const files = Math.ceil(this.#rows / Math.max(LEAST_ENTRIES_PER_FILE, bounds.blockRollouts));
    await pMap(this.#files(files), (file) => objects.put(...file), { concurrency: FILES_AT_ONCE });
    return files;
  }

  *#files(files: number): Generator<[key: string, body: Uint8Array]> {
    for (const [column, parts] of this.#entries) {
      const entries = new Uint32Array(sum(parts, ({ length }) => length));
      let [at, file] = [0, 0];
      for (const part of parts.splice(0)) {
        entries.set(part, at);
        at += part.length;
      }
      for (const body of encodeLookups(entries, files)) yield [lookupKey(this.#table.path, column, file++), body];
    }
  }
}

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
    const entries = await loadLookup(store, lookupKey(path, column, file));
    return entries && hashes.flatMap((hash) => Array.from(distancesOf(entries, hash), (distance) => first + distance));
  };
  const found = await pMap(
    groupBy(values.map(lookupHash), (hash) => fileOf(hash, files)),
    search,
    { concurrency: FILES_AT_ONCE },
  );
  return found.every((positions) => positions !== undefined) ? spansOf(found.flat()) : undefined;
}

async function loadLookup(store: Store, key: string): Promise<Uint32Array | undefined> {
  const cached = store.lookups.get(key);
  if (cached) return cached;
  const file = await store.objects.get(key);
  const entries = file && decodeLookup(file);
  if (entries) store.lookups.set(key, entries);
  else store.report('summary_unusable', { storeId: store.storeId, key });
  return entries;
}
