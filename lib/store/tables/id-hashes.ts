// Beside each table lie the sorted 64-bit hashes of its ids. They tell a seal that an id is new at 8 bytes a record,
// with no table opened. A hit is confirmed in the table, so a collision costs a read and nothing else.

import { hash } from 'node:crypto';
import { crc32 } from 'node:zlib';
import pMap from 'p-map';
import { RolloutStoreError } from '../../base/errors.ts';
import { countBelow, sum } from '../../base/lists.ts';
import { includes, type Span, subtract } from '../../base/spans.ts';
import { spanOf, type TableEntry } from '../../format/manifest.ts';
import type { RecordBatch } from '../../record/arrow/apache.cjs';
import { decodeRows } from '../../record/arrow/decode.ts';
import { withColumns } from '../../record/arrow/encode.ts';
import type { RowWith } from '../../record/fields.ts';
import type { TableStore } from '../state/runtime.ts';
import { checkFiles, diagnosing } from './check.ts';
import { findAmong } from './find.ts';
import { readSpans, slicesOf, spanOfSlice } from './slices.ts';

const TABLES_AT_ONCE = 32;

export const idHashesKey = (path: string): string => `${path}/_id_hashes`;

const hashId = (id: string): bigint => hash('sha256', id, 'buffer').readBigUInt64LE();
const bytesOf = (hashes: BigUint64Array): Uint8Array =>
  new Uint8Array(hashes.buffer, hashes.byteOffset, hashes.byteLength);

export const hashIds = (ids: readonly string[]): BigUint64Array => BigUint64Array.from(ids, hashId).sort();
export const hashIdsIn = (batches: readonly RecordBatch[]): BigUint64Array =>
  hashIds(decodeRows<RowWith<'id'>>(batches.map((batch) => withColumns(batch, ['id']))).map(({ id }) => id));
export const checksumIdHashes = (hashes: BigUint64Array): number => crc32(bytesOf(hashes));

/** Answers the checksum for the manifest. */
export async function writeIdHashes(store: TableStore, path: string, hashes: BigUint64Array): Promise<number> {
  await store.objects.put(idHashesKey(path), bytesOf(hashes));
  store.idHashes.set(path, hashes);
  return checksumIdHashes(hashes);
}

export function combineIdHashes(parts: readonly BigUint64Array[]): BigUint64Array {
  const all = new BigUint64Array(sum(parts, (part) => part.length));
  let at = 0;
  for (const part of parts) {
    all.set(part, at);
    at += part.length;
  }
  return all.sort();
}

export const shareAHash = (a: BigUint64Array, b: BigUint64Array): boolean => a.some((hash) => contains(b, hash));

export interface Holders {
  /** The hash of each id that was asked for. */
  readonly hashes: ReadonlyMap<string, bigint>;
  /** The fingerprint that is stored under each id that is taken. */
  readonly fingerprints: Map<string, string>;
  /** Ids that a damaged table seems to hold, each with that table. Nobody can tell until it is repaired. */
  readonly inDoubt: Map<string, TableEntry>;
}

/** Which of `ids` the tables hold, outside the hidden positions. */
export async function findHolders(
  store: TableStore,
  tables: readonly TableEntry[],
  hidden: readonly Span[],
  ids: readonly string[],
): Promise<Holders> {
  const hashOf = new Map<string, bigint>();
  for (const id of ids) hashOf.set(id, hashId(id));
  const [distinct, probes] = [[...hashOf.keys()], [...hashOf.values()]];
  const holders: Holders = { hashes: hashOf, fingerprints: new Map(), inDoubt: new Map() };
  const search = async (table: TableEntry): Promise<void> => {
    // If a damaged table has lost its hashes too, its ids pass as new. A repair then keeps one record of each id.
    const hashes = table.damage ? await storedIdHashes(store, table) : await loadIdHashes(store, table);
    const suspects = hashes ? distinct.filter((_, index) => contains(hashes, probes[index] as bigint)) : [];
    if (table.damage) for (const id of suspects) holders.inDoubt.set(id, table);
    else
      for (const { id, fingerprint, position } of await confirm(store, table, suspects))
        if (!includes(hidden, position)) holders.fingerprints.set(id, fingerprint);
  };
  const shown = tables.filter((table) => subtract([spanOf(table)], hidden).length > 0);
  await pMap(shown, search, { concurrency: TABLES_AT_ONCE });
  return holders;
}

export const HOLDER_COLUMNS = ['id', 'fingerprint', 'position'] as const;
export type Holder = RowWith<(typeof HOLDER_COLUMNS)[number]>;

/** The table's records under these ids, hidden or not. */
export async function findIds(store: TableStore, table: TableEntry, ids: readonly string[]): Promise<Holder[]> {
  const hashes = await loadIdHashes(store, table);
  return confirm(
    store,
    table,
    ids.filter((id) => contains(hashes, hashId(id))),
  );
}

/** At least those of `ids` that the tables hold more than once, hidden or not. */
export async function repeatedIds(
  store: TableStore,
  tables: readonly TableEntry[],
  ids: readonly string[],
): Promise<string[]> {
  const distinct = [...new Set(ids)];
  const [probes, counts] = [distinct.map(hashId), new Uint32Array(distinct.length)];
  for (const table of distinct.length > 0 ? tables : []) {
    const hashes = await loadIdHashes(store, table);
    probes.forEach((probe, nth) => {
      for (let at = countBelow(hashes, probe); hashes[at] === probe; at++) (counts[nth] as number)++;
    });
  }
  return distinct.filter((_, nth) => (counts[nth] as number) > 1);
}

async function confirm(store: TableStore, table: TableEntry, suspects: readonly string[]): Promise<Holder[]> {
  if (suspects.length === 0) return [];
  const holders = await diagnosing(store.objects, table.path, () =>
    findAmong(store, table, HOLDER_COLUMNS, [{ column: 'id', op: 'in', value: suspects }], [spanOf(table)]),
  );
  // Two ids with one hash are far rarer than a changed id in a table that has no checksums, which would let it in twice.
  if (new Set(holders.map(({ id }) => id)).size < suspects.length) await checkFiles(store.objects, table.path);
  return holders;
}

export async function loadIdHashes(store: TableStore, table: TableEntry): Promise<BigUint64Array> {
  return (await storedIdHashes(store, table)) ?? rebuildIdHashes(store, table);
}

/** Undefined if the file is missing or damaged. */
export async function storedIdHashes(store: TableStore, table: TableEntry): Promise<BigUint64Array | undefined> {
  const cached = store.idHashes.get(table.path);
  if (cached) return cached;
  const body = await store.objects.get(idHashesKey(table.path));
  if (body?.length !== table.rows * 8 || crc32(body) !== table.idHashesCrc32) return undefined;
  const hashes = new BigUint64Array(new Uint8Array(body).buffer);
  store.idHashes.set(table.path, hashes);
  return hashes;
}

export async function rebuildIdHashes(store: TableStore, table: TableEntry): Promise<BigUint64Array> {
  const hashes = await diagnosing(store.objects, table.path, async () => {
    const parts: BigUint64Array[] = [];
    for (const slice of slicesOf(table))
      parts.push(hashIdsIn(await readSpans(store, table, ['id'], [spanOfSlice(slice)])));
    const all = combineIdHashes(parts);
    if (checksumIdHashes(all) === table.idHashesCrc32) return all;
    throw new RolloutStoreError('INTERNAL', `${store.objects.uri(table.path)} has other ids than were sealed`);
  });
  store.idHashes.set(table.path, hashes);
  store.report('id_hashes_rebuilt', { storeId: store.storeId, table: table.path });
  return hashes;
}

const contains = (sorted: BigUint64Array, probe: bigint): boolean => sorted[countBelow(sorted, probe)] === probe;
