import type * as z from 'zod/mini';
import { invalid, messageOf, RolloutStoreError } from '../base/errors.ts';
import { MIB } from '../base/limits.ts';
import { naming } from '../record/bad-value.ts';
import { scanBody } from '../record/json/encoding.ts';
import type { JsonScanner } from '../record/json/scanner.ts';
import { readJson, readJsonText } from '../record/json/values.ts';
import { JSON_MEMBERS, parseRequest } from '../shapes/request.ts';
import type { Runtime } from '../store/state/runtime.ts';
import type { Call } from './route.ts';
import { readUpload } from './transfers.ts';

/** An empty body is an empty object. */
export function parseBody<Shape extends z.ZodMiniObject>(shape: Shape, body: Uint8Array): z.output<Shape> {
  const scanner = scanBody(body);
  return parseRequest(
    shape,
    naming('body', () => {
      const value = scanner.atEnd() ? {} : readMembers(shape, scanner);
      scanner.finish();
      return value;
    }),
  );
}

function readMembers({ shape }: z.ZodMiniObject, scanner: JsonScanner): unknown {
  if (scanner.nextType() !== 'object') return readJson(scanner);
  const members: [string, unknown][] = [];
  scanner.object((key) =>
    members.push([key, JSON_MEMBERS.has(shape[key]) ? readJsonText(scanner) : readJson(scanner)]),
  );
  return Object.fromEntries(members);
}

/** Stops reading as soon as the body is too large. */
export async function readBody(request: Request, limit: number, cure = 'send less at a time'): Promise<Uint8Array> {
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

/** The request's body, or else the upload that it names. */
export async function readSent(call: Call<Runtime, { upload?: string }>, cure: string): Promise<Uint8Array> {
  const { runtime, request, wireBytes, name, query } = call;
  const sent = await readBody(request, wireBytes, `${cure}, or send it through POST …/uploads`);
  if (query.upload === undefined) return sent;
  if (sent.length > 0) throw invalid('body: must be empty when upload is given; send one or the other');
  return readUpload(runtime, name, query.upload);
}
