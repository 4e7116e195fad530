import { mayBeTransferOf, nameOf, REPLIES, UPLOADS } from '../../format/keys.ts';
import { listAll } from '../../storage/object-store.ts';
import type { Store } from '../state/runtime.ts';

/** For how long after an erasure or a deletion a request that was under way may still write a transfer. */
export const underWayMs = ({ graceMs }: Store): number => graceMs / 10;

/** Deletes the store's uploads and large replies that were written by this time. */
export async function deleteTransfers({ objects, storeId }: Store, untilMs: number): Promise<void> {
  const transfers = await Promise.all([listAll(objects, UPLOADS), listAll(objects, REPLIES)]);
  const doomed = transfers
    .flat()
    .filter(({ key, modifiedMs }) => modifiedMs <= untilMs && mayBeTransferOf(nameOf(storeId), key));
  if (doomed.length > 0) await objects.delete(doomed.map(({ key }) => key));
}
