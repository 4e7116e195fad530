// The forms in which an add takes its records.

import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { hasCode, invalid, messageOf, quote, RolloutStoreError } from '../base/errors.ts';
import { LIMITS, MIB } from '../base/limits.ts';
import { parseArrowBatch } from '../record/arrow/batch.ts';
import type { SentRecord } from '../record/fields.ts';
import { parseEitherBatch, parseJsonBatch, parseNdjsonBatch } from '../record/json/batch.ts';
import { parseMultipartBatch } from './multipart.ts';
import { ARROW_TYPE } from './replies.ts';

type BatchParser = (body: Uint8Array, contentType: string) => SentRecord[] | Promise<SentRecord[]>;

const parseGzipBatch: BatchParser = async (body) => parseEitherBatch(await decompress(body));

export const BATCH_PARSERS: Readonly<Record<string, BatchParser>> = {
  'application/json': parseJsonBatch,
  'application/x-ndjson': parseNdjsonBatch,
  'application/gzip': parseGzipBatch,
  [ARROW_TYPE]: parseArrowBatch,
  'multipart/form-data': parseMultipartBatch,
};

export async function parseBatch(headers: Headers, body: Uint8Array): Promise<SentRecord[]> {
  const contentType = headers.get('content-type') ?? '';
  const type = contentType.split(';', 1).join().trim().toLowerCase();
  const parse = Object.hasOwn(BATCH_PARSERS, type) ? BATCH_PARSERS[type] : undefined;
  if (!parse) throw invalid(`Content-Type is ${quote(type)}; send one of ${Object.keys(BATCH_PARSERS).join(', ')}`);
  // An HTTP API would mangle compressed bytes under a text media type, so what cannot work there is refused here too.
  if (isGzip(body) && parse !== parseGzipBatch)
    throw invalid('body: compressed; send it with Content-Type: application/gzip');
  return parse(body, contentType);
}

const isGzip = (body: Uint8Array): boolean => body[0] === 0x1f && body[1] === 0x8b;

async function decompress(body: Uint8Array): Promise<Uint8Array> {
  try {
    return await promisify(gunzip)(body, { maxOutputLength: LIMITS.decodedBytes, chunkSize: MIB });
  } catch (error) {
    if (!hasCode(error, 'ERR_BUFFER_TOO_LARGE'))
      throw invalid(`body: not valid gzip (${messageOf(error)}); compress it again`);
    throw new RolloutStoreError(
      'TOO_LARGE',
      `body: over ${LIMITS.decodedBytes / MIB} MiB once decompressed; split the batch`,
    );
  }
}
