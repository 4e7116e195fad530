// What was erased by name is remembered for good, so that a retry cannot bring it back. The list is a file beside the
// tables, which keeps the manifest small, and holds hashes, since an id may itself be the secret. Its other lines are notes,
// as JSON: the places that erased rollouts had in their groups, and ranges that a repair must not restore.

import { hash } from 'node:crypto';
import { crc32 } from 'node:zlib';
import { erasuresOf } from '../../format/hiding.ts';
import { erasedListKey } from '../../format/keys.ts';
import { type Erasures, isNamed, type Manifest } from '../../format/manifest.ts';
import type { Store } from '../state/runtime.ts';
import { readSnapshot } from '../state/snapshot.ts';
import { readNamed } from './named-file.ts';

export type ErasedList = ReadonlySet<string>;

export const entryOf = (field: 'rollout_id' | 'id', value: string): string =>
  hash('sha256', `${field}=${value}`).slice(0, 32);

export const lists = (list: ErasedList, field: 'rollout_id' | 'id', value: string): boolean =>
  list.size > 0 && list.has(entryOf(field, value));

export const noteOf = (kind: 'member' | 'range', note: object): string => `${kind} ${JSON.stringify(note)}`;

export const notesIn = <T>(list: ErasedList, kind: 'member' | 'range'): T[] =>
  [...list].filter((line) => line.startsWith(kind)).map((line) => JSON.parse(line.slice(kind.length)));

/** Undefined if the file is missing or damaged. */
export async function readErasedList(store: Store, manifest: Manifest): Promise<ErasedList | undefined> {
  const { list } = erasuresOf(manifest);
  const decode = (body: Uint8Array): ErasedList => new Set(Buffer.from(body).toString().split('\n'));
  return list ? readNamed(store, list, store.erasedLists, decode) : new Set();
}

/** The list of this manifest or, if that one is swept, of a later one. If it is lost, its key. */
export async function findErasedList(store: Store, manifest: Manifest): Promise<ErasedList | string> {
  const list = await readErasedList(store, manifest);
  if (list) return list;
  const [key, fresh] = [erasuresOf(manifest).list?.path ?? '', (await readSnapshot(store)).manifest];
  return isNamed(fresh, key) ? key : findErasedList(store, fresh);
}

/** For what must go on without it, such as the erasure that replaces it. A lost list raises an alarm. */
export async function loadErasedList(store: Store, manifest: Manifest): Promise<ErasedList> {
  const list = await findErasedList(store, manifest);
  if (typeof list !== 'string') return list;
  store.report('erased_list_lost', { storeId: store.storeId, key: list });
  return new Set();
}

export async function writeErasedList(store: Store, manifest: Manifest, list: ErasedList): Promise<Erasures['list']> {
  const path = erasedListKey(store.storeId, manifest.revision, store.randomId());
  const body = Buffer.from([...list].join('\n'));
  await store.objects.put(path, body);
  return { path, crc32: crc32(body) };
}
