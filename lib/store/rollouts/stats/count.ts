// Counts rollouts by key. Steps are independent, so a read that may have to stop counts a range of them at a time,
// lowest first. Any other takes all steps as one range.

import type { AnyStatsRow, StatsBy } from '../../../shapes/reads.ts';
import type { Picker } from '../picker.ts';
import { type Block, beyondOneRequest } from '../summary/blocks.ts';
import { needsRecords, type Where } from '../where.ts';
import { AFTER_STEPS, LEAST_STEP } from './cursor.ts';
import { Tally } from './tally.ts';

/** Ranges stop growing once one takes this long. */
const RANGE_MS = 1500;
const ALL = Number.POSITIVE_INFINITY;

export interface Counting {
  readonly by: readonly StatsBy[];
  readonly countsAll?: boolean;
  readonly where: Where;
  /** At least those in which a rollout that counts begins. */
  readonly blocks: readonly Block[];
  readonly firstStep: number;
  /** Only if the keys start with the step. */
  readonly mayStop: boolean;
}

export function withStepTest(where: Where, passes: (step: number) => boolean): Where {
  const check = { op: 'in' as const, passes: (step: unknown) => passes((step as number | undefined) ?? AFTER_STEPS) };
  return { ...where, columns: [{ key: 'step', check }, ...where.columns] };
}

/** Of a row whose key starts with the step. */
export const stepOfRow = ({ key }: AnyStatsRow): number => ([key].flat()[0] as number | null) ?? AFTER_STEPS;

/** Hands on rows as they become final. Answers the step from which to go on, or undefined once all are done. */
export async function count(
  picker: Picker,
  { by, countsAll, where, blocks, firstStep, mayStop }: Counting,
  emit: (rows: AnyStatsRow[]) => void,
): Promise<number | undefined> {
  const { view, pace, rollouts } = picker;
  const start = leastStep(blocks, firstStep);
  // Summaries are read fast enough to try all steps at once, if the first step is sure to be final in time. It is not if a
  // record far on has that step too. Then, and for a scan of records, the first range is one step.
  const farOn = beyondOneRequest(view, withSteps(blocks, start, ALL));
  let width = mayStop && (needsRecords(where) || leastStep(farOn, start) === start) ? 1 : ALL;
  for (let low = start; ; ) {
    const high = low + width;
    // Any block may have a rollout with no step. A read that has stopped before leaves those for last, to be sure to move on.
    const isAll = high === ALL && firstStep === LEAST_STEP;
    const isLast = isAll || low === AFTER_STEPS || !mayStop;
    let nextSeen = AFTER_STEPS;
    const inRange = withStepTest(where, (step) => {
      if (step >= high && step < nextSeen) nextSeen = step;
      return step === AFTER_STEPS ? isLast : step >= low && step < high;
    });
    const wanted = isLast ? blocks : withSteps(blocks, low, high);
    const [tally, beganMs] = [new Tally(by, countsAll), view.store.clock.nowMs()];
    for (const span of rollouts.windows(wanted)) {
      // Steps that no block from here on holds are final.
      const rest = wanted.filter(({ until }) => until > span.from);
      const final = Math.min(high, leastStep(rest, low));
      if (mayStop && final > start && pace.isLate()) {
        emit(tally.finish().filter((row) => stepOfRow(row) < final));
        return final;
      }
      emit(await tally.add(await picker.startingIn(span, isAll ? where : inRange), rollouts.mayRecurAfter(span)));
    }
    emit(tally.finish());
    if (isLast) return undefined;
    const unread = blocks.filter((block) => !wanted.includes(block));
    low = Math.min(nextSeen, leastStep(unread, high));
    if (view.store.clock.nowMs() - beganMs < RANGE_MS) width *= 2;
  }
}

const withSteps = (blocks: readonly Block[], low: number, high: number): Block[] =>
  blocks.filter(({ steps }) => steps && steps[0] < high && steps[1] >= low);

/** No step of these blocks lies from `low` up to the answer. */
function leastStep(blocks: readonly Block[], low: number): number {
  return blocks.reduce(
    (least, { steps }) => (steps && steps[1] >= low ? Math.min(least, Math.max(low, steps[0])) : least),
    AFTER_STEPS,
  );
}
