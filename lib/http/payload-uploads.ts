// An add may name payloads that its client has uploaded side by side, in place of holding them.
//
// They go among the transfers, and the add copies them to their keys within the storage. No URL is signed for such a key:
// records share it, and a PUT could land there after an erasure had finished.

import { hash } from 'node:crypto';
import pMap from 'p-map';
import { invalid, RolloutStoreError } from '../base/errors.ts';
import { LIMITS, MIB } from '../base/limits.ts';
import { sum } from '../base/lists.ts';
import { uploadKey } from '../format/keys.ts';
import { checkBatch } from '../record/check.ts';
import { sha256 } from '../record/complete.ts';
import type { SentRecord } from '../record/fields.ts';
import type { ObjectStore } from '../storage/object-store.ts';
import type { UploadedPayload } from '../store/write/add.ts';

const UPLOADS_AT_ONCE = 32;

export const payloadUploadKey = (name: string, uploadId: string, digest: string): string =>
  uploadKey(name, hash('sha256', `${uploadId}:${digest}`).slice(0, 32));

export interface PayloadUploads {
  readonly keys: readonly string[];
  /** Those that the storage can copy. The records of the others have been given their bytes. */
  readonly copies: ReadonlyMap<SentRecord, UploadedPayload>;
}

/** Finds the uploads of the records whose `binary_payload` is `<uploadId>:<SHA-256>`, and checks that they have those bytes. */
export async function findPayloadUploads(
  objects: ObjectStore,
  name: string,
  uploadId: string,
  records: readonly SentRecord[],
): Promise<PayloadUploads> {
  checkBatch(records);
  const naming = records.flatMap((record, index) => {
    const digest = digestNamedBy(record, uploadId);
    return digest ? { record, index, digest, key: payloadUploadKey(name, uploadId, digest) } : [];
  });
  if (naming.length === 0)
    throw invalid('payloads: no record names one; set its binary_payload to the text "<upload_id>:<SHA-256 in hex>"');

  const found = await pMap(
    naming,
    async (named) => {
      const { record, index, digest, key } = named;
      // A checksum of the record's own may be by any algorithm, so it takes the bytes.
      const checked = record.payload_checksum === undefined ? await objects.findChecked?.(key, digest) : undefined;
      const { bytes } = checked ?? (await objects.head(key)) ?? refuseMissing(index);
      return { ...named, checked, bytes };
    },
    { concurrency: UPLOADS_AT_ONCE },
  );
  if (sum(found, ({ bytes }) => bytes) > LIMITS.decodedBytes)
    throw new RolloutStoreError('TOO_LARGE', `payloads: over ${LIMITS.decodedBytes / MIB} MiB in all; split the batch`);

  const copies = new Map<SentRecord, UploadedPayload>();
  await pMap(
    found,
    async ({ record, index, digest, key, checked, bytes }) => {
      if (checked && (record.payload_size ?? BigInt(bytes)) === BigInt(bytes)) {
        const copyTo = async (target: string): Promise<void> => {
          if (!(await checked.copyTo(target))) refuseMissing(index);
        };
        copies.set(record, { sha256: digest, bytes, copyTo });
      } else {
        const body = await objects.get(key);
        record.binary_payload = body && sha256(body) === digest ? body : refuseMissing(index);
      }
    },
    { concurrency: UPLOADS_AT_ONCE },
  );
  return { keys: [...new Set(naming.map(({ key }) => key))], copies };
}

function digestNamedBy({ binary_payload }: SentRecord, uploadId: string): string | undefined {
  if (binary_payload?.length !== uploadId.length + 65) return undefined;
  const text = Buffer.from(binary_payload).toString('latin1');
  return text.startsWith(`${uploadId}:`) ? text.slice(-64) : undefined;
}

/** It has no `record`, since clients leave such a record out, and this one is sound. */
function refuseMissing(index: number): never {
  throw invalid(
    `payloads: nothing is stored with the SHA-256 that records[${index}] names. An add uses its uploads up, and an ` +
      'erasure deletes them; POST …/uploads/payloads, and PUT the payloads again',
  );
}
