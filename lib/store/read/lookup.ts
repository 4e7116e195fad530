// A lookup by id or rollout would scan every generation, which has no lookups. The hashes beside such a table rule most
// of them out, at one request that a process makes once.

import { HashSet, hashText } from '../../format/hashes.ts';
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
  if (test.column === 'id') {
    const wanted = hashIds(ids);
    return async (table) => {
      const held = !table.summary?.lookups && (await storedIdHashes(store, table));
      return !held || shareAHash(wanted, held);
    };
  }
  const wanted = HashSet.of(Float64Array.from(ids, (id) => hashText(id)));
  return async (table) => {
    const blocks = !table.summary?.lookups && (await loadHashes(store, table));
    return !blocks || blocks.some(({ rollouts }) => wanted.shared(rollouts).length > 0);
  };
}
