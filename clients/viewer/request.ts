// Requests to the API, and the tokens that they carry. Those live in this tab's sessionStorage, and never in a URL.

import { hasCode, messageOf, RolloutStoreError } from '../../lib/base/errors.ts';

const [TOKEN_KEY, WRITE_TOKEN_KEY] = ['rollout-store-token', 'rollout-store-write-token'];
/** Dispatched on the window when the service wants a token, or another one. */
export const TOKEN_NEEDED = 'token-needed';

let refusal: string | undefined;

export const savedToken = (): string | null => sessionStorage.getItem(TOKEN_KEY);
/** What the service said of the saved token, if it has turned that down. */
export const tokenRefusal = (): string | undefined => refusal;

export function saveToken(token: string): void {
  forgetToken();
  sessionStorage.setItem(TOKEN_KEY, token);
}

export function forgetToken(): void {
  refusal = undefined;
  for (const key of [TOKEN_KEY, WRITE_TOKEN_KEY]) sessionStorage.removeItem(key);
}

/** For annotations, where the tab's own token only reads. It is kept apart, since an `append` token reads nothing. */
export const savedWriteToken = (): string | null => sessionStorage.getItem(WRITE_TOKEN_KEY);
export const saveWriteToken = (token: string): void => sessionStorage.setItem(WRITE_TOKEN_KEY, token);

/** Longer than any gateway waits. */
const TIMEOUT_MS = 120_000;

/** With the tab's token. If the service does not take that, the viewer asks for another. */
export function request(path: string, query?: object, signal?: AbortSignal, body?: object): Promise<Response> {
  const token = savedToken();
  return requestWith(token, path, { query, signal, body }).catch((error) => {
    if (hasCode(error, 'UNAUTHENTICATED') && token === savedToken()) {
      refusal = token ? messageOf(error) : undefined;
      dispatchEvent(new Event(TOKEN_NEEDED));
    }
    throw error;
  });
}

/** In `query`, a list goes with commas, and any other object as JSON. With a `body` it is a POST of that, as JSON. */
export async function requestWith(
  token: string | null,
  path: string,
  { query = {}, signal, body }: { query?: object; signal?: AbortSignal; body?: object } = {},
): Promise<Response> {
  const timeout = AbortSignal.timeout(TIMEOUT_MS);
  // Relative, so that the viewer also works under a proxy's prefix.
  const reply = await fetch(new URL(`api/v1${path}${queryString(query)}`, location.href), {
    signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    ...(body && { method: 'POST', body: JSON.stringify(body) }),
    // A browser drops the token when a large reply is redirected to another origin.
    headers: {
      ...(token && { authorization: `Bearer ${token}` }),
      ...(body && { 'content-type': 'application/json' }),
    },
  }).catch((cause) => {
    const cure = cause.name === 'TimeoutError' ? '' : ', and that its bucket allows GET by CORS';
    throw new RolloutStoreError('OVERLOADED', `No answer. Check that the service is running${cure}.`);
  });
  if (reply.ok) return reply;
  // A gateway may answer in the service's place.
  const answer = await reply.json().catch(() => undefined);
  const { code = 'INTERNAL', message, timed_out: timedOut } = answer?.error ?? answer ?? {};
  const said = message ?? `The service answered ${reply.status}.`;
  throw new RolloutStoreError(reply.status === 401 ? 'UNAUTHENTICATED' : code, said, { timedOut });
}

export function queryString(query: object): string {
  const spell = (value: unknown): string =>
    typeof value === 'object' && !Array.isArray(value) ? JSON.stringify(value) : `${value}`;
  const pairs = Object.entries(query).flatMap(([name, value]) => (value === undefined ? [] : [[name, spell(value)]]));
  return pairs.length > 0 ? `?${new URLSearchParams(pairs)}` : '';
}

/** A reviver makes parsing several times slower, so it runs only where there is a long number. */
export const parseJson = (text: string): unknown =>
  JSON.parse(text, /[^.\d]\d{16}|^\d{16}/.test(text) ? keepDigits : undefined);

const { rawJSON } = JSON as { rawJSON?: (text: string) => unknown };

/** A seed or a hash in metadata may have more digits than a number holds. Where the browser can, they are kept. */
function keepDigits(_key: string, value: unknown, { source = '' }: { source?: string } = {}): unknown {
  const isRounded = typeof value === 'number' && /^-?\d{16,}$/.test(source) && String(value) !== source;
  return isRounded && rawJSON ? rawJSON(source) : value;
}
