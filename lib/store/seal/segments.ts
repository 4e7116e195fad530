import pLimit from 'p-limit';
import { pack } from '../../base/lists.ts';
import { decodeSegment, type SegmentContents } from '../../format/segment.ts';
import { type Segment, segmentKey } from '../../format/segment-name.ts';
import type { Bounds, Store } from '../state/runtime.ts';
import type { ListedSegment } from '../state/wal.ts';

const SEGMENTS_AT_ONCE = 64;
/** Damage on the way is likelier than damage at rest, so a segment gets more than one chance. */
const READS_OF_A_DAMAGED_SEGMENT = 3;

export type ReadSegment = Segment & SegmentContents & { readonly body: Uint8Array };

/** A segment that was asked for before any listing showed it. If that fails, it is asked for again in its turn. */
export interface EarlyFetch {
  readonly name: string;
  readonly body: Promise<Uint8Array | undefined>;
}

export const fetchEarly = (store: Store, name: string): EarlyFetch => ({
  name,
  body: store.objects.get(segmentKey(store.storeId, name)).catch(() => undefined),
});

/** One segment can be 256 MiB, and there is no room for another beside that. */
export const isHuge = ({ bytes }: ListedSegment, bounds: Bounds): boolean => bytes > 2 * bounds.sliceBytes;

/** Undefined if it is gone. */
export async function readSegment(
  store: Store,
  segment: Segment,
  early?: EarlyFetch,
): Promise<ReadSegment | undefined> {
  for (let reads = 1; ; reads++) {
    const fetched = reads === 1 && early?.name === segment.name ? await early.body : undefined;
    const body = fetched ?? (await store.objects.get(segmentKey(store.storeId, segment.name)));
    if (!body) return undefined;
    const contents = decodeSegment(segment, body);
    if (contents.state !== 'damaged' || reads === READS_OF_A_DAMAGED_SEGMENT) return { ...segment, ...contents, body };
  }
}

/** Yields the segments in order, about a slice of them at a time, and meanwhile fetches the next slice. */
export async function* readSegments(
  store: Store,
  segments: readonly ListedSegment[],
  early?: EarlyFetch,
): AsyncGenerator<(ReadSegment | undefined)[]> {
  const { sliceBytes } = store.bounds;
  const limit = pLimit(SEGMENTS_AT_ONCE);
  const read = (run: readonly ListedSegment[]): Promise<(ReadSegment | undefined)[]> =>
    limit.map(run, (segment) => readSegment(store, segment, early));
  const readsAhead = !segments.some((segment) => isHuge(segment, store.bounds));
  const runs = pack(segments, sliceBytes, ({ bytes }) => bytes);
  let ahead: ReturnType<typeof read> | undefined;
  try {
    for (const [at, run] of runs.entries()) {
      const [current, next] = [ahead ?? read(run), runs[at + 1]];
      ahead = readsAhead && next ? read(next) : undefined;
      ahead?.catch(() => {});
      yield await current;
    }
  } finally {
    limit.clearQueue();
  }
}
