// Stats for a caller who takes a cursor. Steps are independent, so they are counted a range at a time, lowest first.

import type { AnyStatsRow, StatsBy } from '../../../shapes/reads.ts';
import type { Picker } from '../picker.ts';
import { type Block, beyondOneRequest } from '../summary/blocks.ts';
import { needsRecords, type Where } from '../where.ts';
import { Tally } from './tally.ts';

/** A cursor above every int32, which leaves only the rollouts that have no step. */
const AFTER_STEPS = 2 ** 31;
/** Ranges stop growing once one takes this long. */
const RANGE_MS = 1500;

export function withStepTest(where: Where, passes: (step: number | undefined) => boolean): Where {
  const check = { op: 'in' as const, passes: passes as (value: unknown) => boolean };
  return { ...where, columns: [{ key: 'step', check }, ...where.columns] };
}

/** Hands on rows as they become final. Answers the step from which to go on, or undefined once all are done. */
export async function statsBySteps(
  picker: Picker,
  by: readonly StatsBy[],
  where: Where,
  from: number | undefined,
  emit: (rows: Iterable<AnyStatsRow>) => void,
): Promise<number | undefined> {
  const { view, pace, rollouts } = picker;
  const blocks = await picker.firstBlocks(where);
  const start = leastStep(blocks, from ?? Number.NEGATIVE_INFINITY);
  // Summaries are read fast enough to try all steps at once, if the first step is sure to be final in time. It is not if a
  // record far on has that step too. Then, and for a scan of records, the first range is one step.
  const mayTryAll =
    !needsRecords(where) &&
    leastStep(
      beyondOneRequest(
        view,
        blocks.filter(({ steps }) => steps && steps[1] >= start),
      ),
      start,
    ) > start;
  let width = mayTryAll ? Number.POSITIVE_INFINITY : 1;
  for (let low = start; ; ) {
    const high = low + width;
    const takesStepless = low === AFTER_STEPS || (from === undefined && high === Number.POSITIVE_INFINITY);
    let nextSeen = AFTER_STEPS;
    const inRange = withStepTest(where, (step) => {
      if (step === undefined) return takesStepless;
      if (step >= high && step < nextSeen) nextSeen = step;
      return step >= low && step < high;
    });
    const wanted = blocks.filter(({ steps }) => takesStepless || (steps && steps[0] < high && steps[1] >= low));
    const [tally, beganMs] = [new Tally(by), view.store.clock.nowMs()];
    for (const span of rollouts.windows(wanted)) {
      // Steps that no block from here on holds are final.
      const final = Math.min(
        high,
        leastStep(
          wanted.filter(({ until }) => until > span.from),
          low,
        ),
      );
      if (final > start && pace.isLate()) {
        emit(tally.finish().filter(({ key }) => (([key].flat()[0] as number | null) ?? AFTER_STEPS) < final));
        return final;
      }
      await tally.add(await picker.startingIn(span, inRange), rollouts.mayRecurAfter(span));
    }
    emit(tally.finish());
    if (takesStepless) return undefined;
    low = Math.min(
      nextSeen,
      leastStep(
        blocks.filter((block) => !wanted.includes(block)),
        high,
      ),
    );
    if (view.store.clock.nowMs() - beganMs < RANGE_MS) width *= 2;
  }
}

/** No step of these blocks lies from `low` up to the answer. */
function leastStep(blocks: readonly Block[], low: number): number {
  return blocks.reduce(
    (least, { steps }) => (steps && steps[1] >= low ? Math.min(least, Math.max(low, steps[0])) : least),
    AFTER_STEPS,
  );
}
