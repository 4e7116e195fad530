// A group completes at the position where its Nth rollout is ready. That depends only on the records up to there. So a
// position is a cursor that needs no state on the server, and every reader gets the same groups for good.

import { groupBy } from '../../../base/lists.ts';
import { membersOf } from '../frame/classes.ts';
import type { Frame } from '../frame/frame.ts';
import { groupHashes, groupsOf } from '../frame/group-keys.ts';
import type { Rollouts } from '../rollouts.ts';
import { type ErasedMember, groupDigestAt } from './members.ts';
import { readyAt } from './ready.ts';

/** Some of a group's rollouts, with their place in the order of a listing. */
export interface Members {
  readonly at: number;
  readonly rows: Int32Array;
  /** They came after the group was full. */
  readonly isSurplus?: boolean;
}

/**
 * For each group, of which `found` must have all the rollouts, those that completed it. With `incomplete`, all the others,
 * by the position of their first record.
 */
export async function listMembers(
  rollouts: Rollouts,
  found: Frame,
  erased: readonly ErasedMember[],
  { size, incomplete }: { readonly size: number; readonly incomplete?: boolean },
): Promise<Members[]> {
  const [ready, hashes, positions] = [await readyAt(rollouts, found), groupHashes(found), found.numbers('position')];
  const [{ classOf, firsts }, erasedOf] = [groupsOf(found, hashes), groupBy(erased, ({ hash }) => hash)];
  const rowsOf = membersOf(classOf, firsts.length);
  const listed: Members[] = [];
  firsts.forEach((first, group) => {
    const all = rowsOf(group);
    const gone = erasedOf.get(hashes[first] as number)?.filter(({ group }) => group === groupDigestAt(found, first));
    const at = completedAt(
      Float64Array.from(all, (row) => ready[row] as number),
      gone ?? [],
      size,
    );
    const rows = all.filter((row) => (ready[row] as number) <= at !== Boolean(incomplete));
    if (rows.length === 0) return;
    listed.push(
      incomplete ? { at: positions[rows[0] as number] as number, rows, isSurplus: !Number.isNaN(at) } : { at, rows },
    );
  });
  return listed;
}

/** NaN while it waits. An erased member counts only until its erasure. */
function completedAt(ready: Float64Array, erased: readonly ErasedMember[], size: number): number {
  if (erased.length === 0) return ready.sort()[size - 1] ?? Number.NaN;
  const candidates = Float64Array.from([...ready, ...erased.map((member) => member.ready)]).sort();
  const isFull = (at: number, nth: number): boolean =>
    nth + 1 - erased.filter((member) => member.erased <= at).length >= size;
  return candidates.find(isFull) ?? Number.NaN;
}
