import { setTimeout as sleep } from 'node:timers/promises';
import { type ErrorCode, invalid, messageOf, quote, RolloutStoreError, STATUS_OF } from '../../lib/base/errors.ts';
import { LIMITS, URL_AND_HEADER_BYTES, urlTooLong } from '../../lib/base/limits.ts';
import { parseJson, stringifyJson } from '../../lib/record/json/values.ts';
import { checkBody } from './checksum.ts';
import { type Conflict, warnOfConflict } from './conflict.ts';
import { checkOptions } from './options.ts';
import { type Scope, scopeOf } from './spool/scope.ts';

export interface ClientOptions {
  /** The default is `ROLLOUT_URL`, and then `http://127.0.0.1:3000`. */
  readonly url?: string;
  /** The default is `ROLLOUT_TOKEN`. */
  readonly token?: string;
  /** How often a request is sent again after a lost reply or an overload. The default is 10. */
  readonly retries?: number;
  /** For each try. The default is two minutes. */
  readonly timeoutMs?: number;
  /** Hears of records that were set aside because their ids were taken. The default is a process warning. */
  readonly onConflict?: (conflict: Conflict) => void;
}

export interface Call {
  readonly method?: 'GET' | 'POST' | 'PATCH' | 'DELETE';
  readonly path: string;
  /** Text goes as it is, a list with commas, and any other object as JSON. */
  readonly query?: object;
  readonly body?: Uint8Array | string;
  readonly headers?: Record<string, string>;
  /** On a retry, this refusal means that an earlier try did the work. The call then answers an empty body. */
  readonly doneIf?: ErrorCode;
  /** Sees the headers of each reply. */
  readonly onHeaders?: (headers: Headers) => void;
}

/** A service in this process. No request to it is lost, slow or too large. */
export interface InProcess {
  /** Names its storage, to find its spool. */
  readonly url: string;
  fetch(path: string, init: RequestInit): Promise<Response>;
}

const MAX_PAUSE_MS = 10_000;
/** About what fetch and a gateway add to a request's own headers. */
const ADDED_HEADER_BYTES = 512;

/** Sends requests, and sends them again where that can help. Every request of the client is safe to repeat. */
export class Transport {
  readonly url: string;
  readonly onConflict: (conflict: Conflict) => void;
  readonly retries: number;
  readonly scope: Scope | undefined;
  /** A larger body must go by upload. */
  readonly wireBytes: number;
  readonly #inProcess: InProcess | undefined;
  readonly #token: string | undefined;
  readonly #timeoutMs: number;

  constructor(options: ClientOptions, inProcess?: InProcess) {
    checkOptions('RolloutClient', options, ['url', 'token', 'retries', 'timeoutMs', 'onConflict']);
    const url = options.url ?? (process.env.ROLLOUT_URL || 'http://127.0.0.1:3000');
    if (!inProcess && !(/^https?:\/\/[^@?#\s]+$/.test(url) && URL.canParse(url))) {
      throw invalid('ROLLOUT_URL: expected a URL such as http://127.0.0.1:3000, with no user or password');
    }
    this.#inProcess = inProcess;
    this.wireBytes = inProcess ? Infinity : LIMITS.wireBytes;
    this.url = inProcess?.url ?? url.replace(/(\/api\/v1)?\/*$/, '');
    this.#token = (options.token ?? process.env.ROLLOUT_TOKEN)?.trim() || undefined;
    // fetch would refuse it with a message that holds the token.
    if (this.#token && !/^[!-~]+$/.test(this.#token))
      throw invalid('ROLLOUT_TOKEN: expected one token, in printable ASCII');
    this.scope = scopeOf(this.#token);
    this.onConflict = options.onConflict ?? warnOfConflict;
    this.retries = options.retries ?? 10;
    this.#timeoutMs = options.timeoutMs ?? 120_000;
  }

  /** The same transport, but no more patient than this. */
  within(retries: number): Transport {
    const same = { url: this.url, token: this.#token ?? '', timeoutMs: this.#timeoutMs, onConflict: this.onConflict };
    return new Transport({ ...same, retries: Math.min(retries, this.retries) }, this.#inProcess);
  }

  async json<T>(call: Call): Promise<T> {
    return decodeJson(await this.bytes(call));
  }

  post<T>(path: string, body?: object): Promise<T> {
    return this.json({ method: 'POST', path, ...(body && jsonBody(body)) });
  }

  async bytes({ method = 'GET', path, query = {}, body, headers, ...retrying }: Call): Promise<Buffer> {
    const route = `/api/v1${path}${queryString(query)}`;
    if (this.#inProcess) {
      const reply = await this.#inProcess.fetch(route, { method, body, headers });
      const bytes = Buffer.from(await reply.arrayBuffer());
      if (reply.ok) return bytes;
      throw refusal(reply, bytes, {});
    }
    const authorized = { ...headers, ...(this.#token && { authorization: `Bearer ${this.#token}` }) };
    return this.#withRetries(this.url + route, { method, body, headers: authorized }, retrying);
  }

  /** To a signed URL, which takes no token. */
  async upload(url: string, body: Uint8Array): Promise<void> {
    await this.#withRetries(url, { method: 'PUT', body });
  }

  async #withRetries(url: string, init: RequestInit, { doneIf, onHeaders }: Partial<Call> = {}): Promise<Buffer> {
    for (let retry = 0; ; retry++) {
      const outcome = await this.#tryOnce(url, init, onHeaders);
      if (Buffer.isBuffer(outcome)) return outcome;
      const { error, waitMs } = outcome;
      if (retry > 0 && error.code === doneIf) return Buffer.alloc(0);
      if (error.code !== 'OVERLOADED' || retry >= this.retries) throw error;
      await sleep(Math.min(MAX_PAUSE_MS, waitMs) + Math.random() * Math.min(MAX_PAUSE_MS, 100 * 2 ** retry));
    }
  }

  async #tryOnce(
    url: string,
    init: RequestInit,
    onHeaders: Call['onHeaders'],
  ): Promise<Buffer | { error: RolloutStoreError; waitMs: number }> {
    try {
      const signal = AbortSignal.timeout(this.#timeoutMs);
      let reply = await fetch(url, { ...init, signal, redirect: 'manual' });
      onHeaders?.(reply.headers);
      const location = reply.status === 303 && reply.headers.get('location');
      const checksum = reply.headers.get('checksum');
      if (location) {
        await reply.arrayBuffer();
        // Followed by hand, so that the token never goes along, not even to the same host.
        reply = await fetch(new URL(location, url), { signal, redirect: 'error' });
      }
      const body = Buffer.from(await reply.arrayBuffer());
      const damage = reply.ok && checkBody(body, checksum, url);
      if (damage) return { error: damage, waitMs: 0 };
      return reply.ok
        ? body
        : { error: refusal(reply, body, init), waitMs: Number(reply.headers.get('retry-after')) * 1000 || 0 };
    } catch (cause) {
      const reason = messageOf((cause as Error).cause ?? cause);
      const message = `No answer from ${new URL(url).origin} (${reason}). Check that the server runs, and ROLLOUT_URL`;
      return { error: new RolloutStoreError('OVERLOADED', message, { cause }), waitMs: 0 };
    }
  }
}

export const jsonBody = (value: object, headers: Record<string, string> = {}): Pick<Call, 'body' | 'headers'> => ({
  body: stringifyJson(value),
  headers: { ...headers, 'content-type': 'application/json' },
});

/** `JSON.parse` is much the faster, and is exact unless an integer is long. */
export function decodeJson<T>(body: Buffer): T {
  const text = body.toString();
  try {
    return /[:,[]-?\d{16,}[,}\]]/.test(text) ? (parseJson(body) as T) : JSON.parse(text);
  } catch (cause) {
    throw new RolloutStoreError('INTERNAL', `The reply ${quote(text)} is not JSON; check ROLLOUT_URL`, { cause });
  }
}

/** A gateway or a proxy may answer in the service's place, with a body of its own. */
function refusal({ status, url }: Response, body: Buffer, { headers = {} }: RequestInit): RolloutStoreError {
  try {
    const { code, message, write_token, record, timed_out } = JSON.parse(body.toString()).error;
    if (Object.hasOwn(STATUS_OF, code))
      return new RolloutStoreError(code, message, { writeToken: write_token, record, timedOut: timed_out });
  } catch {}
  const isTransient = status >= 500 || status === 429 || status === 408;
  // AWS does not say with which status its gateway refuses a long URL.
  const isLong = url.length + JSON.stringify(headers).length + ADDED_HEADER_BYTES > URL_AND_HEADER_BYTES;
  if (status === 414 || status === 431 || (isLong && !isTransient)) return urlTooLong();
  // Not NOT_FOUND, which callers take to mean a store.
  const code = isTransient ? 'OVERLOADED' : status === 413 ? 'TOO_LARGE' : 'INTERNAL';
  const cure = isTransient ? 'try again later' : 'check ROLLOUT_URL';
  return new RolloutStoreError(code, `${new URL(url).origin} answered ${status} ${quote(body.toString())}; ${cure}`);
}

/** Any other list goes as JSON, so that a name such as "metrics.a,b" stays one. */
const isPlainList = (value: unknown): value is unknown[] =>
  Array.isArray(value) && !value.some((item) => /^\[|,/.test(String(item)));

export function queryString(query: object): string {
  const spell = (value: unknown): string =>
    typeof value === 'string' ? value : isPlainList(value) ? value.join(',') : stringifyJson(value);
  const pairs = Object.entries(query).filter(([, value]) => value !== undefined);
  return pairs.length > 0
    ? `?${new URLSearchParams(pairs.map(([name, value]): [string, string] => [name, spell(value)]))}`
    : '';
}
