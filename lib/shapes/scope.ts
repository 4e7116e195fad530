// What a token reaches. The server enforces it, and a spool holds its entries to it, since a wider token may send them.

import { quote } from '../base/errors.ts';

export interface Scope<Access extends string = string> {
  readonly access: Access;
  /** A name, or a prefix that ends in `*`. */
  readonly stores: string;
  /** An id, or a prefix that ends in `*`. Unset, it may add to any rollout. */
  readonly rollouts?: string;
}

/** As the clients make them. Nobody can guess which of these another writer will use. */
const RANDOM_ID = /^(annotation-)?[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}$/;
const END_OR_SEPARATOR = /^($|[^\p{L}\p{N}])/u;

export const covers = (pattern: string, name: string): boolean =>
  pattern.endsWith('*') ? name.startsWith(pattern.slice(0, -1)) : name === pattern;

/** If a token may not add this record: the field at fault, and the rest of a sentence that starts with the token. */
export function trespass(
  { rollouts }: Scope,
  id: string,
  rolloutId: string,
): [field: string, fault: string] | undefined {
  if (rollouts === undefined) return undefined;
  if (!covers(rollouts, rolloutId))
    return ['rollout_id', `is for ${quote(rollouts)}, and not ${quote(rolloutId)}; ask for one that covers it`];
  // The first record under an id stays, so a token that could take any id could keep another rollout's grade out.
  if (RANDOM_ID.test(id) || (id.startsWith(rolloutId) && END_OR_SEPARATOR.test(id.slice(rolloutId.length))))
    return undefined;
  const cure = `use a random UUID, or the rollout's id and a separator, as in ${quote(`${rolloutId}/0`)}`;
  return ['id', `may not take ${quote(id)}, which another rollout could need; ${cure}`];
}
