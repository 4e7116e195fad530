// What a token that is limited to some rollouts may add.

import { quote, RolloutStoreError } from '../base/errors.ts';
import type { SentRecord } from '../record/fields.ts';
import { type Caller, covers } from './caller.ts';

/** As the clients make them. Nobody can guess which of these another writer will use. */
const RANDOM_ID = /^(annotation-)?[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}$/;
const END_OR_SEPARATOR = /^($|[^\p{L}\p{N}])/u;

/** The first record under an id stays, so a token that could take any id could keep another rollout's grade out. */
const isOwnId = ({ id, rollout_id }: SentRecord): boolean =>
  RANDOM_ID.test(id) || (id.startsWith(rollout_id) && END_OR_SEPARATOR.test(id.slice(rollout_id.length)));

/** Looks at the records alone, so that the answer tells nothing of what is stored. */
export function requireRollouts({ rollouts }: Caller, records: readonly SentRecord[]): void {
  if (rollouts === undefined) return;
  for (const [index, record] of records.entries()) {
    const refuse = (field: string, fault: string): RolloutStoreError =>
      new RolloutStoreError('FORBIDDEN', `records[${index}].${field}: this token ${fault}`, { record: index });
    const { id, rollout_id } = record;
    if (!covers(rollouts, rollout_id))
      throw refuse('rollout_id', `is for ${quote(rollouts)}, and not ${quote(rollout_id)}; ask for one that covers it`);
    if (!isOwnId(record)) {
      const cure = `use a random UUID, or the rollout's id and a separator, as in ${quote(`${rollout_id}/0`)}`;
      throw refuse('id', `may not take ${quote(id)}, which another rollout could need; ${cure}`);
    }
  }
}
