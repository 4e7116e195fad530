import { hash } from 'node:crypto';
import { crc32 } from 'node:zlib';
import { RolloutStoreError } from '../../lib/base/errors.ts';

/** A large body comes straight from the bucket, and the service's redirect has its checksum. Answers an error if it fails. */
export function checkBody(body: Uint8Array, checksum: string | null, url: string): RolloutStoreError | undefined {
  const [algorithm, digest] = checksum?.split(':') ?? [];
  // A reply is written anew for each request, so asking again mends it.
  if (algorithm === 'crc32' && crc32(body) !== Number.parseInt(digest ?? '', 16))
    return new RolloutStoreError('OVERLOADED', 'A large reply was damaged on its way through the bucket. Send again.');
  if (algorithm !== 'sha256' || hash('sha256', body) === digest) return undefined;
  return new RolloutStoreError(
    'INTERNAL',
    `The payload at ${url} is damaged: its SHA-256 is not ${digest}. Run verify on the store, and put the file that it names back from a copy.`,
  );
}
