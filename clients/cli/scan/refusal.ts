// What to do after a request to the judge has failed. Servers share no error codes, so some go by their words.

const TOO_LONG = /context.{0,3}(length|size|window|limit)|maximum model length|too (long|large|many (images|tokens))/i;
const NO_SCHEMA = /response.?format|json.?schema|structured.output/i;
const NOT_LISTENING = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'EHOSTUNREACH', 'ENETUNREACH'];

export interface Refusal {
  /** Unset if no reply came. */
  readonly status: number | undefined;
  /** The server's, or the system's. */
  readonly code: string;
  readonly message: string;
}

export type Remedy = 'shorten' | 'drop_schema' | 'wait' | 'try_again' | 'skip' | { readonly stop: string };

/** Once a judge has answered, its URL and its model are known to be right, and an outage is worth waiting out. */
export function remedyFor({ status, code, message }: Refusal, hasAnswered: boolean): Remedy {
  if (status === undefined) {
    if (!NOT_LISTENING.includes(code)) return 'try_again';
    return hasAnswered ? 'wait' : { stop: 'Check that it runs, and --judge-url' };
  }
  if (status < 400) return { stop: 'A scan follows no redirect. If you trust its target, give that as --judge-url' };
  if (status === 401 || (status === 403 && !hasAnswered)) return { stop: 'Check OPENAI_API_KEY' };
  if (status === 402 || code === 'insufficient_quota') return { stop: 'Check the credit of its account' };
  if (status === 404 || status === 405) return { stop: 'Check --model, and --judge-url, which mostly ends in /v1' };
  // A request that alone is over a minute's allowance gets a 429 that no wait would cure.
  if (status === 413 || /request too large/i.test(message)) return 'shorten';
  if (status === 429 || status === 503 || status === 529) return 'wait';
  if (status === 408 || status > 500) return 'try_again';
  if (TOO_LONG.test(`${code} ${message}`)) return 'shorten';
  if (status === 500 && !/not supported/i.test(message)) return 'try_again';
  return NO_SCHEMA.test(message) ? 'drop_schema' : 'skip';
}

/** Undefined if the headers do not say. */
export function retryAfterMs(headers: Headers | undefined): number | undefined {
  const [ms, after] = [headers?.get('retry-after-ms') || 'none', headers?.get('retry-after') || 'none'];
  return [Number(ms), Number(after) * 1000, Date.parse(after) - Date.now()].find((wait) => wait > 0);
}
