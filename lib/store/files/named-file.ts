// The config and the lists of rewinds and erased rollouts are write-once files, which the manifest names with their checksums.

import { crc32 } from 'node:zlib';
import type { Cache } from '../state/caches.ts';
import type { Store } from '../state/runtime.ts';
import { getIntact } from '../tables/check.ts';

export interface NamedFile {
  readonly path: string;
  readonly crc32: number;
}

/** Its bytes, or what is wrong with it. */
export const fetchNamed = ({ objects }: Store, file: NamedFile): ReturnType<typeof getIntact> =>
  getIntact(objects, file.path, (body) => crc32(body) === file.crc32);

/** Undefined if it is missing or damaged. */
export async function readNamed<T>(
  store: Store,
  file: NamedFile,
  cache: Cache<T>,
  decode: (body: Uint8Array) => T,
): Promise<T | undefined> {
  const cached = cache.get(file.path);
  if (cached) return cached;
  const body = await fetchNamed(store, file);
  const value = typeof body === 'string' ? undefined : decode(body);
  cache.set(file.path, value);
  return value;
}
