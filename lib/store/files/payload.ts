import { quote, RolloutStoreError } from '../../base/errors.ts';
import { blobKey, sha256Of } from '../../format/keys.ts';
import { sha256 } from '../../record/complete.ts';
import type { Store } from '../state/runtime.ts';
import { getIntact } from '../tables/check.ts';

/** A payload's bytes, or what is wrong with them. Its name is its checksum. */
export const fetchPayload = ({ objects, storeId }: Store, blob: string): ReturnType<typeof getIntact> =>
  getIntact(objects, blobKey(storeId, blob), (body) => sha256(body) === sha256Of(blob));

export async function readPayload(store: Store, blob: string, id: string): Promise<Uint8Array> {
  const body = await fetchPayload(store, blob);
  if (typeof body !== 'string') return body;
  throw new RolloutStoreError(
    'INTERNAL',
    `The payload of ${quote(id)} is damaged: ${store.objects.uri(blobKey(store.storeId, blob))} ${body}. ` +
      'Put that file back from a copy. Run verify on the store to find any others.',
  );
}
