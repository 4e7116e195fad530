import { quote, RolloutStoreError } from '../base/errors.ts';
import type { Grant } from './signed-token.ts';

/** The levels of token that may use a route, by the access that the route needs. */
const HOLDERS = {
  read: ['read', 'write', 'admin'],
  append: ['append', 'write', 'admin'],
  write: ['write', 'admin'],
  admin: ['admin'],
} as const;

export type Access = keyof typeof HOLDERS | 'none';

/** Who sent a request. It never holds the token, so it is safe to log. */
export interface Caller {
  readonly access: Access;
  /** A name, or a prefix that ends in `*`. */
  readonly stores: string;
  /** An id, or a prefix that ends in `*`. Unset, it may add to any rollout. */
  readonly rollouts?: string;
  readonly expiresMs?: number;
  /** Makes a signed token. Only a caller who showed an admin token has it. */
  readonly sign?: (grant: Grant) => string;
}

export const allows = (held: Access, needed: Access): boolean =>
  needed === 'none' || HOLDERS[needed].some((level) => level === held);

export const covers = (pattern: string, name: string): boolean =>
  pattern.endsWith('*') ? name.startsWith(pattern.slice(0, -1)) : name === pattern;

export const reaches = ({ stores }: Caller, name: string): boolean => covers(stores, name);

/** How the logs name a token. */
export const scopeOf = ({ access, stores, rollouts }: Caller): string =>
  `${access}:${stores}${rollouts === undefined ? '' : `:${rollouts}`}`;

export function requireAccess({ access }: Caller, needed: Access): void {
  if (allows(access, needed)) return;
  const wanted = needed === 'append' ? 'an append token or the write token' : `the ${needed} token`;
  throw new RolloutStoreError('FORBIDDEN', `This route needs ${wanted}, and that token has ${access} access`);
}

export function requireUnexpired({ access, stores, expiresMs }: Caller, nowMs: number): void {
  if (expiresMs === undefined || nowMs < expiresMs) return;
  throw new RolloutStoreError(
    'UNAUTHENTICATED',
    `This ${access} token for ${quote(stores)} expired at ${new Date(expiresMs).toISOString()}; ask for a new one`,
  );
}

/** Looks at the name alone, so that the answer tells nothing of whether the store exists. */
export function requireStore(caller: Caller, name: string): void {
  if (reaches(caller, name)) return;
  throw new RolloutStoreError(
    'FORBIDDEN',
    `This token is for ${quote(caller.stores)}, and not for the store ${quote(name)}; ask for one that covers it`,
  );
}
