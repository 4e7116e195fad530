// A rollout is ready, and so takes a place in its group, at the first position at which it has begun, has its group's key
// and a reward, and is not under way. Nothing that comes later takes that back.

import { groupBy } from '../../../base/lists.ts';
import { type Found, findRows } from '../../read/table-reader.ts';
import { type Frame, take } from '../frame/frame.ts';
import { keyedAt } from '../frame/group-keys.ts';
import { textAt } from '../frame/texts.ts';
import { spansOfRollouts } from '../positions.ts';
import type { PartTest, Rollouts } from '../rollouts.ts';

const STEPS_TO_READY = ['graded_at', 'closed_at', 'step_at', 'dataset_at', 'problem_id_at', 'group_id_at'] as const;

/** False for a part that only labels its rollout. */
export const mayMakeReady: PartTest = (parts) => {
  const began = parts.numbers('began_at');
  return (row) => !Number.isNaN(began[row]) || STEPS_TO_READY.some((name) => !Number.isNaN(parts.numbers(name)[row]));
};

/** For each of these rollouts, that position. NaN while it is not ready. */
export async function readyAt(rollouts: Rollouts, found: Frame): Promise<Float64Array> {
  const [began, graded] = [found.numbers('began_at'), found.numbers('graded_at')];
  const [opened, closed, settled] = [found.numbers('opened_at'), found.numbers('closed_at'), found.numbers('done_at')];
  const unsure: number[] = [];
  const ready = keyedAt(found).map((keyed, row) => {
    const earliest = Math.max(keyed, began[row] as number, graded[row] as number);
    if (!((opened[row] as number) <= earliest)) return earliest;
    if (Number.isNaN(closed[row]) || closed[row] === settled[row]) return Math.max(earliest, closed[row] as number);
    unsure.push(row);
    return earliest;
  });
  if (unsure.length === 0) return ready;

  // Its first `done: true` is not the one that counts now, and only the records tell whether it ever did.
  const spans = await spansOfRollouts(rollouts, take(found, Int32Array.from(unsure)));
  const records = await findRows(rollouts.view, ['rollout_id', 'sequence_order', 'done'], [], spans);
  const [byRollout, ids] = [groupBy(records, ({ rollout_id }) => rollout_id), found.texts('rollout_id')];
  for (const row of unsure)
    ready[row] = firstDone(byRollout.get(textAt(ids, row) as string) ?? [], ready[row] as number);
  return ready;
}

function firstDone(records: readonly Found<'sequence_order' | 'done'>[], earliest: number): number {
  let last: (typeof records)[number] | undefined;
  for (const record of records) {
    if (record.done !== undefined && !(last && record.sequence_order < last.sequence_order)) last = record;
    if (record.position >= earliest && last?.done) return record.position;
  }
  return Number.NaN;
}
