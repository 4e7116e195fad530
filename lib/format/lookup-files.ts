// A base table's lookups say where the records of an id, a rollout or a problem may be. Lance's own indexes would do that,
// but nothing could tell that one of those was damaged and had left a record out.
//
// An entry is 64 bits: a hash of the value above the record's distance from the table's first position. They are sorted, and
// cut into files by the hash, so that finding a value takes one request.

import type { Column } from '../record/fields.ts';
import { hashText } from './hashes.ts';
import { summaryFolder } from './keys.ts';
import { checkedBody, withChecksum } from './packed.ts';

export const LOOKUP_COLUMNS = ['id', 'rollout_id', 'problem_id'] as const satisfies Column[];
export type LookupColumn = (typeof LOOKUP_COLUMNS)[number];

export const isLookupColumn = (name: string): name is LookupColumn => LOOKUP_COLUMNS.includes(name as LookupColumn);
export const lookupKey = (tablePath: string, column: LookupColumn, file: number): string =>
  `${summaryFolder(tablePath)}/${column}-${file}.gz`;

export const lookupHash = (value: string | undefined): number => hashText(value) >>> 0;
export const fileOf = (hash: number, files: number): number => Math.floor((hash * files) / 2 ** 32);

/** Takes a distance and then a hash for each record, and sorts them in place. */
export function* encodeLookups(entries: Uint32Array, files: number): Generator<Uint8Array> {
  new BigUint64Array(entries.buffer, entries.byteOffset, entries.length / 2).sort();
  for (let [file, from] = [0, 0]; file < files; file++) {
    let until = from;
    while (until < entries.length && fileOf(entries[until + 1] as number, files) === file) until += 2;
    yield withChecksum(new Uint8Array(entries.buffer, entries.byteOffset + from * 4, (until - from) * 4));
    from = until;
  }
}

/** Undefined if the file is damaged. */
export function decodeLookup(file: Uint8Array): Uint32Array | undefined {
  try {
    return new Uint32Array(new Uint8Array(checkedBody(file)).buffer);
  } catch {
    return undefined;
  }
}

export function* distancesOf(entries: Uint32Array, hash: number): Generator<number> {
  let [low, high] = [0, entries.length / 2];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((entries[2 * middle + 1] as number) < hash) low = middle + 1;
    else high = middle;
  }
  for (; entries[2 * low + 1] === hash; low++) yield entries[2 * low] as number;
}
