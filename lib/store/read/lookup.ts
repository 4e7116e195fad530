// A lookup by id or rollout would scan every generation, which has no lookups. The hashes beside such a table rule most
// of them out, at one request that a process makes once.

import { type BlockHashes, HashSet, hashText } from '../../format/hashes.ts';
import type { TableEntry } from '../../format/manifest.ts';
import type { Condition } from '../../record/condition.ts';
import type { TableStore } from '../state/runtime.ts';
import { hashIds, shareAHash, storedIdHashes } from '../tables/id-hashes.ts';
import { loadHashes } from '../tables/summary-files.ts';

const namesIds = ({ column, op }: Condition): boolean =>
  (column === 'id' || column === 'rollout_id') && (op === 'eq' || op === 'in');

/** Whether the conditions name ids, and so find few records. */
export const isLookup = (where: readonly Condition[]): boolean => where.some(namesIds);

/** A test that is false only for a table that has none of the ids that the conditions name. */
export function mayHold(store: TableStore, where: readonly Condition[]): (table: TableEntry) => Promise<boolean> {
  const test = where.find(namesIds);
  if (!test) return async () => true;
  const ids = [test.value].flat().map(String);
  const wanted = test.column === 'id' && hashIds(ids);
  const held = heldAmong(ids);
  return async (table) => {
    if (table.summary?.lookups && !table.damage) return true;
    if (wanted) return shareAHash(wanted, (await storedIdHashes(store, table)) ?? wanted);
    return held(await loadHashes(store, table)).length > 0;
  };
}

/** Makes the function that gives those of these rollout ids which some blocks may hold. Without hashes, that is all. */
export function heldAmong(ids: readonly string[]): (blocks: readonly BlockHashes[] | undefined) => readonly string[] {
  const hashes = Float64Array.from(ids, (id) => hashText(id));
  const set = HashSet.of(hashes);
  return (blocks) => {
    const held = new Set(blocks?.flatMap(({ rollouts }) => set.shared(rollouts)));
    return ids.filter((_, nth) => !blocks || held.has(set.indexOf(hashes[nth] as number)));
  };
}
