// Bodies too large for a function pass through the bucket, by short-lived signed URLs.

import { invalid, quote, RolloutStoreError } from '../base/errors.ts';
import { LIMITS, MIB } from '../base/limits.ts';
import { nameOf, REPLIES, uploadKey } from '../format/keys.ts';
import type { SentRecord } from '../record/fields.ts';
import { listAll, type SignedRequest } from '../storage/object-store.ts';
import { lists, loadErasedList } from '../store/files/erased-list.ts';
import type { Runtime, Store } from '../store/state/runtime.ts';
import { lastSeen, readSnapshot } from '../store/state/snapshot.ts';

export const URL_LIFETIME_SECS = 900;
const UPLOAD_LIFETIME_MS = 24 * 3600_000;

export interface UrlRequest extends SignedRequest {
  /** Where the client reached this service. */
  readonly origin: string;
}

/** Makes a URL that needs no token. */
export type UrlSigner = (request: UrlRequest) => Promise<string>;

/** Behind a proxy that ends TLS, the client came by https. */
export function originOf({ url, headers }: Request): string {
  const { host, origin } = new URL(url);
  return headers.get('x-forwarded-proto') === 'https' ? `https://${host}` : origin;
}

/** The upload stays afterwards, so that the add can be sent again. */
export async function readUpload({ objects }: Runtime, name: string, uploadId: string): Promise<Uint8Array> {
  const key = uploadKey(name, uploadId);
  const found = /^[0-9a-f]{32}$/.test(uploadId) ? await objects.head(key) : undefined;
  if (found && found.bytes > LIMITS.decodedBytes) {
    throw new RolloutStoreError('TOO_LARGE', `upload: over ${LIMITS.decodedBytes / MIB} MiB; split the batch`);
  }
  const body = found && (await objects.get(key));
  if (body) return body;
  throw invalid(
    `upload: nothing is stored as ${quote(uploadId)}; POST …/uploads for this store, and PUT the body to its url first`,
  );
}

/** An upload that has a record of an erased rollout must not stay. */
export async function deleteUploadIfErased(
  store: Store,
  uploadId: string,
  records: readonly SentRecord[],
): Promise<void> {
  const erased = await loadErasedList(store, (lastSeen(store) ?? (await readSnapshot(store))).manifest);
  if (records.some(({ rollout_id }) => lists(erased, 'rollout_id', rollout_id)))
    await store.objects.delete([uploadKey(nameOf(store.storeId), uploadId)]);
}

/** On AWS a lifecycle rule does this. */
export async function expireTransfers({ objects, clock }: Runtime): Promise<void> {
  const expired = (await listAll(objects, 'transfers/')).filter(
    ({ key, modifiedMs }) =>
      clock.nowMs() - modifiedMs > (key.startsWith(REPLIES) ? 2 * URL_LIFETIME_SECS * 1000 : UPLOAD_LIFETIME_MS),
  );
  if (expired.length > 0) await objects.delete(expired.map(({ key }) => key));
}
