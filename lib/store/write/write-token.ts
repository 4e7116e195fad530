import { type Deadline, hasPassed } from '../../base/clock.ts';
import { invalid, quote } from '../../base/errors.ts';
import { checksumOf } from '../../format/checksum.ts';
import { nameOf } from '../../format/keys.ts';
import { parseSegmentName, segmentKey } from '../../format/segment-name.ts';
import type { WriteStatus } from '../../shapes/store.ts';
import { setAsideOf } from '../files/rejections.ts';
import type { Store } from '../state/runtime.ts';
import { type LiveSnapshot, readSnapshot } from '../state/snapshot.ts';

/** Names the segment. The checksum binds it to one life of one store, and keeps a mistyped token from reading as visible. */
export function writeToken(storeId: string, segment: string): string {
  return `${segment.slice(0, -'.arrow'.length)}.${checksumOf(segmentKey(storeId, segment))}`;
}

export function segmentOfToken(storeId: string, token: string): string {
  const segment = `${token.split('.')[0]}.arrow`;
  if (parseSegmentName(segment) && writeToken(storeId, segment) === token) return segment;
  throw invalid(
    `write_token: ${quote(token)} is not from the store ${quote(nameOf(storeId))}; pass the write_token that its add returned`,
  );
}

/** The state of a write, and a manifest that includes it if it is visible. `seen` saves a request if it does. */
export async function writeState(
  store: Store,
  segment: string,
  seen?: LiveSnapshot,
): Promise<WriteStatus & { snapshot: LiveSnapshot }> {
  let snapshot = seen?.manifest.sealed.includes(segment) ? seen : await readSnapshot(store);
  if (!snapshot.manifest.sealed.includes(segment)) {
    if (await store.objects.head(segmentKey(store.storeId, segment)))
      return { state: 'durable', conflicting_rows: 0, snapshot };
    // Only a seal or a purge removes a segment, and either may be newer than the manifest above.
    snapshot = await readSnapshot(store);
  }
  const aside = await setAsideOf(store, snapshot.manifest, segment);
  if (aside?.kind === 'damaged') return { state: 'rejected', conflicting_rows: 0, snapshot };
  if (aside?.kind === 'fenced') return { state: 'rejected', conflicting_rows: 0, fenced_rows: aside.rows, snapshot };
  return { state: 'visible', conflicting_rows: aside?.rows ?? 0, snapshot };
}

export async function awaitWrite(store: Store, segment: string, deadline: Deadline): Promise<WriteStatus> {
  for (let pauseMs = 100; ; pauseMs = Math.min(1000, pauseMs * 1.5)) {
    const { snapshot: _, ...status } = await writeState(store, segment);
    if (status.state !== 'durable' || hasPassed(deadline)) return status;
    await store.clock.sleep(Math.min(pauseMs, deadline.remainingMs()));
  }
}
