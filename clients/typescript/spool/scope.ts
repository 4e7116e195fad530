// What a signed token allows. An entry keeps it, since a wider token may send the entry.

import { decode } from 'hono/jwt';
import { quote, RolloutStoreError } from '../../../lib/base/errors.ts';
import { covers, type Scope, trespass } from '../../../lib/shapes/scope.ts';
import type { Outgoing } from '../outgoing.ts';

export type { Scope };

/** Undefined for any token but a signed one. */
export function scopeOf(token = ''): Scope | undefined {
  try {
    const { access, stores, rollouts }: Partial<Scope> = Object(decode(token).payload);
    return access && stores ? { access, stores, rollouts } : undefined;
  } catch {
    return undefined;
  }
}

export function requireWithin(scope: Scope, store: string, { id, rolloutId }: Outgoing): void {
  const fault =
    scope.access === 'read' || !covers(scope.stores, store)
      ? `has ${scope.access} access to ${quote(scope.stores)}`
      : trespass(scope, id, rolloutId)?.[1];
  if (fault) throw new RolloutStoreError('FORBIDDEN', `The token that added them ${fault}`);
}
