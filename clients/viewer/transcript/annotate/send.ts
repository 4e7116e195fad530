import { hasCode, RolloutStoreError } from '../../../../lib/base/errors.ts';
import type { RecordInput } from '../../../../lib/record/plain.ts';
import { storePath } from '../../../typescript/store-path.ts';
import { StoreReader } from '../../store-reader.ts';

/** Adds an annotation, and makes it visible. Sending the same record again is harmless. */
export async function sendAnnotation(store: string, record: RecordInput): Promise<void> {
  const reader = new StoreReader(store);
  // An annotation of a rollout that was rewound meanwhile would become a rollout of its own.
  const records = await reader.trajectory(String(record.rollout_id), ['id']);
  if (records.length === 0) throw new RolloutStoreError('NOT_FOUND', 'This rollout is no longer in the store.');
  await reader.request('/records', { flush: true }, { records: [record] }).catch((error) => {
    if (!hasCode(error, 'OVERLOADED')) throw error;
    throw new RolloutStoreError('OVERLOADED', `${error.message} Saving again will not store it twice.`);
  });
}

/** Whether the service lets this token read the store. It is asked apart, so that a wrong one signs nobody out. */
export async function checkToken(store: string, token: string): Promise<void> {
  const url = new URL(`api/v1${storePath(store)}`, location.href);
  const { status } = await fetch(url, { headers: { authorization: `Bearer ${token}` } });
  if (status === 401) throw new RolloutStoreError('FORBIDDEN', 'That token is not known here.');
  if (status === 403) throw new RolloutStoreError('FORBIDDEN', 'That token may not read this store.');
}
