import { setImmediate as breathe } from 'node:timers/promises';
import { RolloutStoreError, STATUS_OF } from '../base/errors.ts';
import { LIMITS, MIB, replyTooLarge } from '../base/limits.ts';
import type { Report } from '../store/state/events.ts';

export const JSON_TYPE = 'application/json';
export const ARROW_TYPE = 'application/vnd.apache.arrow.stream';
export const BYTES_TYPE = 'application/octet-stream';

/** A reply's body, before it is known whether it goes in the response or through the bucket. */
export class Payload {
  readonly body: Uint8Array;
  readonly contentType: string;
  readonly headers: Readonly<Record<string, string>>;

  constructor(body: string | Uint8Array, contentType = JSON_TYPE, headers: Record<string, string> = {}) {
    this.body = typeof body === 'string' ? Buffer.from(body) : body;
    if (this.body.length > LIMITS.replyBytes) throw replyTooLarge();
    this.contentType = contentType;
    this.headers = headers;
  }

  toResponse(status = 200): Response {
    const headers = { ...this.headers, 'content-type': this.contentType, 'x-content-type-options': 'nosniff' };
    return new Response(this.body, { status, headers });
  }
}

/** Joins pieces of JSON text. Gives up as soon as they outgrow a reply, and lets other requests run meanwhile. */
export async function jsonPayload(pieces: Iterable<string>): Promise<Payload> {
  const chunks: Buffer[] = [];
  let [text, bytes] = ['', 0];
  for (const piece of pieces) {
    text += piece;
    if (text.length < MIB) continue;
    const chunk = Buffer.from(text);
    chunks.push(chunk);
    [text, bytes] = ['', bytes + chunk.length];
    if (bytes > LIMITS.replyBytes) throw replyTooLarge();
    await breathe();
  }
  return new Payload(Buffer.concat([...chunks, Buffer.from(text)]));
}

export function seeOther(location: string, headers: Readonly<Record<string, string>> = {}): Response {
  return new Response(null, { status: 303, headers: { ...headers, location } });
}

/** An error that is not the store's own may hold anything, so only the log gets its text. */
export function errorReply(thrown: unknown, report?: Report): Response {
  const error =
    thrown instanceof RolloutStoreError ? thrown : new RolloutStoreError('INTERNAL', 'Unexpected error; see the log');
  const { code, message, writeToken, record, timedOut } = error;
  if (STATUS_OF[code] >= 500) report?.('request_failed', { error: thrown });
  const headers: Record<string, string> = {};
  if (code === 'OVERLOADED') headers['retry-after'] = '1';
  if (code === 'UNAUTHENTICATED') headers['www-authenticate'] = 'Bearer';
  const body = JSON.stringify({ error: { code, message, write_token: writeToken, record, timed_out: timedOut } });
  return new Payload(body, JSON_TYPE, headers).toResponse(STATUS_OF[code]);
}
