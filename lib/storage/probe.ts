import { randomUUID } from 'node:crypto';
import { hasCode, messageOf, RolloutStoreError } from '../base/errors.ts';
import type { ObjectStore } from './object-store.ts';

/**
 * Some S3-compatible servers take `If-Match` and write anyway. On those, two jobs would overwrite each other's commits.
 * Where deletes fail, the WAL would never empty.
 */
export async function probeServer(objects: ObjectStore): Promise<void> {
  const key = `transfers/probe-${randomUUID()}`;
  // What is stored afterwards decides, because a reply may be lost and a retry refused.
  const lands = async (text: string, etag: string | undefined): Promise<boolean> => {
    await objects.swap(key, Buffer.from(text), etag);
    return Buffer.from((await objects.get(key)) ?? []).toString() === text;
  };
  const refuse = (fault: string): RolloutStoreError =>
    new RolloutStoreError(
      'INTERNAL',
      `The S3 server behind ${objects.uri('')} ${fault}, so it could lose records. ` +
        'Use a server with conditional writes, such as Amazon S3 or a recent MinIO.',
    );
  await objects.put(key, Buffer.from('first'));
  try {
    const etag = (await objects.getTagged(key))?.etag;
    if (await lands('second', undefined)) throw refuse('ignores If-None-Match');
    if (!(await lands('third', etag))) throw refuse('refuses a correct If-Match');
    if (await lands('fourth', etag)) throw refuse('ignores If-Match');
  } catch (error) {
    await objects.delete([key]).catch(() => {});
    throw error;
  }
  await objects.delete([key]).catch((cause) => {
    if (!hasCode(cause, 'INTERNAL')) throw cause;
    const fault = `does not let this client delete, so no flush could finish. Allow s3:DeleteObject. ${messageOf(cause)}`;
    throw new RolloutStoreError('INTERNAL', `The S3 server behind ${objects.uri('')} ${fault}`, { cause });
  });
}
