import {
  getMultipartBoundary,
  MaxPartsExceededError,
  type MultipartPart,
  parseMultipart,
} from '@remix-run/multipart-parser';
import { invalid, messageOf, quote } from '../base/errors.ts';
import { LIMITS } from '../base/limits.ts';
import { invalidAt } from '../record/bad-value.ts';
import { tooMany } from '../record/check.ts';
import type { SentRecord } from '../record/fields.ts';
import { parseJsonBatch } from '../record/json/batch.ts';

/** A part `metadata` with the records as JSON, then raw payloads in parts named by record index. */
export function parseMultipartBatch(body: Uint8Array, contentType: string): SentRecord[] {
  const [first, ...payloads] = readParts(body, contentType);
  if (first?.name !== 'metadata')
    throw invalid('body: the first part must be named "metadata" and hold {"records":[…]}');
  const records = parseJsonBatch(first.bytes);
  for (const { name = '', bytes } of payloads) {
    const record = /^\d{1,9}$/.test(name) ? records[Number(name)] : undefined;
    if (!record)
      throw invalid(
        `body: the part ${quote(name)} names no record; name it by an index from 0 to ${records.length - 1}`,
      );
    if (record.binary_payload) throw invalidAt(Number(name), `.binary_payload: given twice; send one part for it`);
    record.binary_payload = bytes;
  }
  const missing = records.findIndex((record) => record.payload_size !== undefined && !record.binary_payload);
  if (missing >= 0) throw invalidAt(missing, `.payload_size: set, but no part is named "${missing}"; send the payload`);
  return records;
}

/** Not `Request.formData()`, which decodes a part that has no filename as text. */
function readParts(body: Uint8Array, contentType: string): Pick<MultipartPart, 'name' | 'bytes'>[] {
  try {
    const boundary = getMultipartBoundary(contentType);
    if (!boundary) throw new Error('Content-Type has no boundary');
    const limits = {
      maxFileSize: LIMITS.decodedBytes,
      maxTotalSize: LIMITS.decodedBytes,
      maxParts: LIMITS.payloads + 1,
    };
    return Array.from(parseMultipart(body, { boundary, ...limits }), ({ name, bytes }) => ({ name, bytes }));
  } catch (error) {
    if (error instanceof MaxPartsExceededError) throw tooMany(LIMITS.payloads, 'payloads');
    throw invalid(`body: not valid multipart/form-data (${messageOf(error)})`);
  }
}
