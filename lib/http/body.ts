import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import type * as z from 'zod/mini';
import { hasCode, invalid, messageOf, quote, RolloutStoreError } from '../base/errors.ts';
import { LIMITS, MIB } from '../base/limits.ts';
import { parseArrowBatch } from '../record/arrow/batch.ts';
import { naming } from '../record/bad-value.ts';
import type { SentRecord } from '../record/fields.ts';
import { parseEitherBatch, parseJsonBatch, parseNdjsonBatch } from '../record/json/batch.ts';
import { parseJson } from '../record/json/values.ts';
import { parseRequest } from '../shapes/request.ts';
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

const ALIASES: Readonly<Record<string, string>> = {
  'application/ndjson': 'application/x-ndjson',
  'application/jsonl': 'application/x-ndjson',
  'application/x-gzip': 'application/gzip',
};

export async function parseBatch(headers: Headers, body: Uint8Array): Promise<SentRecord[]> {
  const contentType = headers.get('content-type') ?? '';
  const given = contentType.split(';', 1).join().trim().toLowerCase();
  const type = Object.hasOwn(ALIASES, given) ? (ALIASES[given] as string) : given;
  const parse = Object.hasOwn(BATCH_PARSERS, type) ? BATCH_PARSERS[type] : undefined;
  if (!parse) throw invalid(`Content-Type is ${quote(given)}; send one of ${Object.keys(BATCH_PARSERS).join(', ')}`);
  // An HTTP API would mangle compressed bytes under a text media type, so what cannot work there is refused here too.
  if (isGzip(body) && parse !== parseGzipBatch)
    throw invalid('body: compressed; send it with Content-Type: application/gzip');
  return parse(body, contentType);
}

export async function parseBody<Shape extends z.ZodMiniObject>(
  shape: Shape,
  request: Request,
): Promise<z.infer<Shape>> {
  const body = await readBody(request);
  return parseRequest(
    shape,
    naming('body', () => parseJson(body)),
  );
}

/** Stops reading as soon as the body is too large. */
export async function readBody(
  request: Request,
  limit: number = LIMITS.wireBytes,
  cure: string = limit === LIMITS.wireBytes
    ? 'split the batch, compress it, or send it through POST …/uploads'
    : 'split the batch',
): Promise<Uint8Array> {
  const tooLarge = (): RolloutStoreError =>
    new RolloutStoreError('TOO_LARGE', `body: over ${limit / MIB} MiB; ${cure}`);
  if (Number(request.headers.get('content-length')) > limit) throw tooLarge();
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  try {
    for await (const chunk of request.body?.values({ preventCancel: true }) ?? []) {
      bytes += chunk.length;
      if (bytes > limit) break;
      chunks.push(chunk);
    }
  } catch (error) {
    throw invalid(`body: cut short (${messageOf(error)}); send it again`);
  }
  if (bytes > limit) throw tooLarge();
  return Buffer.concat(chunks);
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
