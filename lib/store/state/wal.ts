import { checksumOf } from '../../format/checksum.ts';
import { prefixOf } from '../../format/keys.ts';
import { parseSegmentName, type Segment } from '../../format/segment-name.ts';
import { pages } from '../../storage/object-store.ts';
import type { Runtime, Store } from './runtime.ts';

export interface ListedSegment extends Segment {
  readonly bytes: number;
}

/** Names rise within a process, so one writer's adds are sealed in the order it made them. */
export function nameSegment(runtime: Runtime, rows: number, body: Uint8Array): string {
  const last = runtime.lastSegment;
  last.ms = Math.max(last.ms, Math.floor(runtime.clock.nowMs()));
  last.count = (last.count + 1) % 2 ** 32;
  const unique = last.count.toString(16).padStart(8, '0') + runtime.randomId();
  return `${String(last.ms).padStart(13, '0')}-${unique}-${rows}-${checksumOf(body)}.arrow`;
}

export interface WalListing {
  /** Oldest first. */
  readonly segments: readonly ListedSegment[];
  /** False if the listing stopped at `atLeast`, with later names unseen. */
  readonly isWhole: boolean;
}

/** Always from the start, never from a watermark: a slow PUT lands below it. */
export async function listWal(store: Store, atLeast = Number.POSITIVE_INFINITY): Promise<WalListing> {
  const prefix = prefixOf('wal', store.storeId);
  const segments: ListedSegment[] = [];
  for await (const page of pages((cursor) => store.objects.list(prefix, cursor))) {
    for (const { key, bytes } of page.items) {
      const segment = parseSegmentName(key.slice(prefix.length));
      if (segment) segments.push({ ...segment, bytes });
    }
    if (page.next !== undefined && segments.length >= atLeast) return { segments, isWhole: false };
  }
  return { segments, isWhole: true };
}
