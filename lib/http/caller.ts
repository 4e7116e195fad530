import { quote, RolloutStoreError } from '../base/errors.ts';
import type { SentRecord } from '../record/fields.ts';
import { covers, type Scope, trespass } from '../shapes/scope.ts';

/** The levels of token that may use a route, by the access that the route needs. */
const HOLDERS = {
  read: ['read', 'write', 'admin'],
  append: ['append', 'write', 'admin'],
  write: ['write', 'admin'],
  admin: ['admin'],
} as const;

export type Access = keyof typeof HOLDERS | 'none';

/** Who sent a request. It never holds the token, so it is safe to log. */
export interface Caller extends Scope<Access> {
  readonly expiresMs?: number;
  /** Makes a signed token. Only a caller who showed an admin token has it. */
  readonly sign?: (scope: Scope<Access>, expiresMs: number) => Promise<string>;
}

export const reaches = ({ stores }: Caller, name: string): boolean => covers(stores, name);

/** How the logs name a token. */
export const scopeOf = ({ access, stores, rollouts }: Caller): string =>
  `${access}:${stores}${rollouts === undefined ? '' : `:${rollouts}`}`;

export function requireAccess({ access }: Caller, needed: Access): void {
  if (needed === 'none' || HOLDERS[needed].some((level) => level === access)) return;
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

/** Looks at the records alone, so that the answer tells nothing of what is stored. */
export function requireRollouts(caller: Caller, records: readonly SentRecord[]): void {
  for (const [record, { id, rollout_id }] of records.entries()) {
    const [field, fault] = trespass(caller, id, rollout_id) ?? [];
    if (fault) throw new RolloutStoreError('FORBIDDEN', `records[${record}].${field}: this token ${fault}`, { record });
  }
}
