import { type Deadline, hasPassed } from '../../base/clock.ts';
import { lengthOf } from '../../base/spans.ts';
import type { Manifest, TableEntry } from '../../format/manifest.ts';
import { type AttemptsFile, writeAttempts } from '../files/attempts.ts';
import { viewOf } from '../read/view.ts';
import type { TableStore } from '../state/runtime.ts';
import { Intake } from './intake.ts';
import type { SealPlan } from './plan.ts';
import { readSegments } from './segments.ts';
import { SequenceCounter } from './sequences.ts';
import { type FreshAdd, writeSealedTable } from './table.ts';

/** Everything a seal has written in private, for its commit to name. */
export interface PreparedSeal {
  readonly intake: Intake;
  readonly table: TableEntry | undefined;
  readonly rejection: string | undefined;
  /** Given if the table has records that are hidden from the start. */
  readonly named?: { readonly attempts: AttemptsFile };
}

/**
 * Streams the plan's segments into a table. It takes only the first of them if time runs out, or if much is set aside.
 * Undefined if a segment is gone, which means that another seal has committed.
 */
export async function prepareSeal(
  store: TableStore,
  manifest: Manifest,
  { kind, segments, early }: SealPlan,
  deadline: Deadline,
): Promise<PreparedSeal | undefined> {
  const view = await viewOf(store, manifest);
  const [intake, sequences] = [new Intake(view), new SequenceCounter(view)];
  let isOvertaken = false;
  async function* freshAdds(): AsyncGenerator<FreshAdd> {
    for await (const read of readSegments(store, segments, early)) {
      if (!read.every((segment) => segment !== undefined)) {
        isOvertaken = true;
        throw new Error('a segment is gone');
      }
      const adds = await intake.take(read);
      await sequences.count(adds.flatMap(({ records }) => records));
      yield* adds;
      if (hasPassed(deadline) || intake.heldBytes > store.bounds.sealBytes) return;
    }
  }
  try {
    const table = await writeSealedTable(store, manifest, kind, freshAdds());
    const [rejection, hidden] = [await intake.writeAside(), intake.hiddenSpans];
    if (!table || hidden.length === 0) return { intake, table, rejection };
    const named = await writeAttempts(store, manifest, view.attempts.hiding(hidden));
    return { intake, table: { ...table, hiddenRows: lengthOf(hidden) }, rejection, named };
  } catch (error) {
    if (!isOvertaken) throw error;
    store.report('segment_vanished', { storeId: store.storeId });
    return undefined;
  }
}
