// What a signed token allows. An entry keeps it, since a wider token may send the entry.

import { quote, RolloutStoreError } from '../../../lib/base/errors.ts';
import type { Outgoing } from '../outgoing.ts';

export interface Scope {
  readonly access: string;
  readonly stores: string;
  readonly rollouts?: string;
}

const RANDOM_ID = /^(annotation-)?[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}$/;

const covers = (pattern: string, name: string): boolean =>
  pattern.endsWith('*') ? name.startsWith(pattern.slice(0, -1)) : name === pattern;

/** Undefined for any token but a signed one. */
export function scopeOf(token = ''): Scope | undefined {
  const [, encoded = ''] = /^rst1\.([\w-]+)\.[\w-]+$/.exec(token) ?? [];
  try {
    const { access, stores, rollouts } = JSON.parse(Buffer.from(encoded, 'base64url').toString());
    return access && stores ? { access, stores, rollouts } : undefined;
  } catch {
    return undefined;
  }
}

/** The service's rules for an add, which are in `lib/http`. */
export function requireWithin({ access, stores, rollouts }: Scope, store: string, { id, rolloutId }: Outgoing): void {
  const refusal = (fault: string) => new RolloutStoreError('FORBIDDEN', `The token that added them ${fault}`);
  if (access === 'read' || !covers(stores, store)) throw refusal(`has ${access} access to ${quote(stores)}`);
  if (rollouts === undefined) return;
  if (!covers(rollouts, rolloutId))
    throw refusal(`is for ${quote(rollouts)}, and not for the rollout ${quote(rolloutId)}`);
  const isOwnId =
    RANDOM_ID.test(id) || (id.startsWith(rolloutId) && !/^[\p{L}\p{N}]/u.test(id.slice(rolloutId.length)));
  if (!isOwnId) throw refusal(`may not take the id ${quote(id)}, which another rollout could need`);
}
