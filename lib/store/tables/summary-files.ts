// Reading a summary's files. One that is missing or damaged is undefined, and the caller does without it.

import { crc32 } from 'node:zlib';
import type { BlockHashes } from '../../format/hashes.ts';
import type { SummaryBlock, TableEntry } from '../../format/manifest.ts';
import { blockKey, decodeHashes, hashesKey, isOneFile } from '../../format/summary-files.ts';
import type { Store } from '../state/runtime.ts';

/** For each of the table's blocks. */
export async function loadHashes(
  store: Store,
  { path, summary }: TableEntry,
): Promise<readonly BlockHashes[] | undefined> {
  if (!summary) return undefined;
  const key = hashesKey(path, summary);
  const cached = store.summaryHashes.get(key);
  if (cached) return cached;
  const file = await store.objects.get(key);
  const hashes = file && decodeHashes(file, summary);
  if (hashes) store.summaryHashes.set(key, hashes);
  else store.report('summary_unusable', { storeId: store.storeId, key });
  return hashes;
}

export async function loadBlock(
  store: Store,
  { path, summary }: TableEntry,
  block: SummaryBlock,
): Promise<Uint8Array | undefined> {
  const key = blockKey(path, block);
  const cached = store.summaryBlocks.get(key);
  if (cached) return cached;
  const file = await store.objects.get(summary && isOneFile(summary.blocks) ? hashesKey(path, summary) : key);
  const body = file?.subarray(-block.bytes);
  if (body && crc32(body) === block.crc32) {
    store.summaryBlocks.set(key, body);
    return body;
  }
  store.report('summary_unusable', { storeId: store.storeId, key });
  return undefined;
}
