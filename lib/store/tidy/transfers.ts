import { isUploadOf, nameOf, REPLIES, UPLOADS } from '../../format/keys.ts';
import { mayBeReplyOf } from '../../format/reply-key.ts';
import { listAll } from '../../storage/object-store.ts';
import type { Store } from '../state/runtime.ts';

/** For how long after an erasure or a deletion a request that was under way may still write a transfer. */
export const underWayMs = ({ graceMs }: Store): number => graceMs / 10;

/** Deletes the store's uploads and large replies that were written by this time. */
export async function deleteTransfers({ objects, storeId }: Store, untilMs: number): Promise<void> {
  const name = nameOf(storeId);
  const [uploads, replies] = await Promise.all([listAll(objects, UPLOADS), listAll(objects, REPLIES)]);
  const doomed = [
    ...uploads.filter(({ key }) => isUploadOf(name, key)),
    ...replies.filter(({ key }) => mayBeReplyOf(name, key)),
  ].filter(({ modifiedMs }) => modifiedMs <= untilMs);
  if (doomed.length > 0) await objects.delete(doomed.map(({ key }) => key));
}
