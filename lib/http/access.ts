import { hash, timingSafeEqual } from 'node:crypto';
import { sign, verify } from 'hono/jwt';
import type { Clock } from '../base/clock.ts';
import { invalid, quote, RolloutStoreError } from '../base/errors.ts';
import type { Environment } from '../base/settings.ts';
import { type Access, type Caller, requireUnexpired } from './caller.ts';

/** The service's own tokens, which reach every store. Each level includes those before it. */
export const TOKEN_LEVELS = ['read', 'write', 'admin'] as const;
export type TokenLevel = (typeof TOKEN_LEVELS)[number];

/** Says who sent a request to a route that needs this access. Throws if that is nobody known here. */
export type Gate = (request: Request, access: Access) => Promise<Caller>;

/** Several tokens for one level, separated by white space, let an old and a new one overlap. */
export type Tokens = Readonly<Partial<Record<TokenLevel, string>>>;

/** `isUnknown` asks again, more eagerly, after the tokens at hand did not match. */
export type TokenSource = (isUnknown: boolean) => Promise<Tokens>;

const tokenVariable = (level: TokenLevel): string => `ROLLOUT_${level.toUpperCase()}_TOKEN`;
/** On AWS, this names the secret that holds the token. */
export const secretVariable = (level: TokenLevel): string => `${tokenVariable(level)}_SECRET`;

/** Undefined if none is set. No message ever holds a token. */
export function readTokens(env: Environment): Tokens | undefined {
  const set = TOKEN_LEVELS.filter((level) => env[tokenVariable(level)]);
  for (const variable of set.map(tokenVariable)) {
    if (tokensIn(env[variable]).length > 0) continue;
    throw invalid(`${variable} must be printable ASCII, and not JSON; make one with: openssl rand -hex 24`);
  }
  return set.length > 0 ? Object.fromEntries(set.map((level) => [level, env[tokenVariable(level)]])) : undefined;
}

export function tokenGate(source: TokenSource, clock: Clock): Gate {
  return async (request, access) => {
    if (access === 'none') return { access, stores: '' };
    const token = presentedToken(request.headers.get('authorization') ?? '');
    if (!token) throw new RolloutStoreError('UNAUTHENTICATED', 'Send a token, as "Authorization: Bearer <token>"');
    const caller = (await holderOf(token, await source(false))) ?? (await holderOf(token, await source(true)));
    if (!caller) {
      const cure = 'check it, and whether it, or the admin token that signed it, was rotated';
      throw new RolloutStoreError('UNAUTHENTICATED', `The token is not known here; ${cure}`);
    }
    requireUnexpired(caller, clock.nowMs());
    return caller;
  };
}

/**
 * A signed token is a JWT that carries what it grants, so nothing is stored and nothing is looked up. Its key comes from
 * the admin token that asked for it: withdrawing that token revokes every token that it signed.
 */
async function holderOf(token: string, tokens: Tokens): Promise<Caller | undefined> {
  const level = levelOf(token, tokens);
  const signScope: Caller['sign'] = (scope, expiresMs) => sign({ ...scope, exp: expiresMs / 1000 }, keyOf(token));
  if (level) return { access: level, stores: '*', sign: level === 'admin' ? signScope : undefined };
  for (const adminToken of tokensIn(tokens.admin)) {
    // The gate checks the expiry, by the runtime's clock, and says when it was.
    const claims = await verify(token, keyOf(adminToken), { alg: 'HS256', exp: false }).catch(() => undefined);
    if (claims?.exp) return { ...(claims as unknown as Caller), expiresMs: Math.round(claims.exp * 1000) };
  }
  return undefined;
}

/** Not the admin token itself: Hono takes a key that has the word PUBLIC or PRIVATE in it for a PEM file. */
const keyOf = (adminToken: string): string => hash('sha256', `rollout-store ${adminToken}`);

export const isLoopback = (host: string): boolean => /^(localhost|\[?::1\]?|127(\.\d{1,3}){3})$/i.test(host);

/** With no tokens, being on this machine is the credential. These checks keep web pages from borrowing it. */
export const loopbackGate: Gate = async ({ headers }) => {
  const [host, origin] = [headers.get('host') ?? '', headers.get('origin')];
  const cure = 'without tokens this server answers only its own machine. Set ROLLOUT_ADMIN_TOKEN to open it';
  if (!isLoopback(host.replace(/:\d+$/, '')))
    throw new RolloutStoreError('FORBIDDEN', `Host is ${quote(host)}; ${cure}`);
  if (origin !== null && origin !== `http://${host}`)
    throw new RolloutStoreError('FORBIDDEN', `Origin is ${quote(origin)}; ${cure}`);
  return { access: 'admin', stores: '*' };
};

function presentedToken(authorization: string): string | undefined {
  const [, scheme, value = ''] = /^(bearer|basic) +(\S+)$/i.exec(authorization) ?? [];
  if (scheme?.toLowerCase() !== 'basic') return value;
  const pair = Buffer.from(value, 'base64').toString();
  return pair.includes(':') ? pair.slice(pair.indexOf(':') + 1) : undefined;
}

/** None, if the text is no list of tokens. Secrets are often written as JSON, and `{"token":` must not let anyone in. */
function tokensIn(text = ''): string[] {
  return /^\s*\{|[^!-~\s]/.test(text) ? [] : (text.match(/\S+/g) ?? []);
}

/** Compares digests, and all of them, so that the time taken tells nothing of any token. */
function levelOf(token: string, tokens: Tokens): TokenLevel | undefined {
  const digest = hash('sha256', token, 'buffer');
  let held: TokenLevel | undefined;
  for (const level of TOKEN_LEVELS) {
    for (const known of tokensIn(tokens[level])) {
      if (timingSafeEqual(digest, hash('sha256', known, 'buffer'))) held = level;
    }
  }
  return held;
}
