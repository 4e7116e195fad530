// Cleanup saves the stats of each step. A reader works out again only the steps whose rollouts have since
// gained records, or been hidden or restored by a rewind.

import { type Deadline, hasPassed } from '../../../base/clock.ts';
import { hasCode } from '../../../base/errors.ts';
import { groupBy, pack, sum } from '../../../base/lists.ts';
import { intersect, overlaps, unite } from '../../../base/spans.ts';
import { totalsKey } from '../../../format/keys.ts';
import { decodeTotals, encodeTotals, type StepTotals, type Totals } from '../../../format/totals.ts';
import { readView, type Span, type View } from '../../read/view.ts';
import { Pace } from '../../search/pace.ts';
import type { Frame } from '../frame/frame.ts';
import { Picker } from '../picker.ts';
import type { Rollouts } from '../rollouts.ts';
import { type Block, Blocks } from '../summary/blocks.ts';
import { parseWhere, type Where } from '../where.ts';
import { type Counting, stepOfRow, withStepTest } from './count.ts';
import { AFTER_STEPS } from './cursor.ts';
import { Tally, tooManyKeys } from './tally.ts';

const BLOCKS_PER_SAVE = 64;
const MAX_ROWS = 200_000;

export const CURVES = { byStep: ['step'], byDataset: ['step', 'dataset'] } as const;
export type Curve = keyof typeof CURVES;

type Step = StepTotals['step'];

/** One block is read as quickly as totals would be. */
export const needsTotals = ({ store }: View, blocks: Blocks): boolean =>
  sum(blocks.all, ({ rollouts }) => rollouts) > store.bounds.blockRollouts;

/** The saved totals, if they are of this view's past, and nothing but rewinds has hidden records since. */
export async function loadTotals({ store, version, hidings, asOf }: View): Promise<Totals | undefined> {
  const key = totalsKey(store.storeId);
  const body = await store.objects.get(key);
  const totals = body && decodeTotals(body);
  if (body && !totals) store.report('summary_unusable', { storeId: store.storeId, key });
  if (!totals || totals.version > version) return undefined;
  return totals.hidings === hidings || totals.hidings === asOf(totals.version).hidings ? totals : undefined;
}

/** False if the time ran out first. What was saved by then is kept, and the next cleanup goes on from there. */
export async function saveTotals(view: View, deadline: Deadline): Promise<boolean> {
  const [{ store, hidings }, blocks] = [view, new Blocks(view)];
  if (!needsTotals(view, blocks)) return true;
  let totals = (await loadTotals(view)) ?? { version: 0, hidings, steps: [] };
  const runs = pack(blocks.within({ from: totals.version, until: view.version }), BLOCKS_PER_SAVE, () => 1);
  // A rewind changes the totals even if no record has followed it.
  if (runs.length === 0 && totals.hidings !== hidings) runs.push([]);
  for (const [nth, run] of runs.entries()) {
    if (nth > 0 && hasPassed(deadline)) return false;
    const version = run === runs.at(-1) ? view.version : (run.at(-1)?.until ?? 0);
    try {
      const advanced = await readView(view, async (now) => {
        // After a fresh start on newer tables, more may be hidden than the totals say.
        if (now.hidings !== hidings) return undefined;
        return advance(new Picker({ ...now, version }, new Pace()), totals);
      });
      if (!advanced) return false;
      if (sum(advanced, ({ byDataset }) => byDataset.length) > MAX_ROWS) throw tooManyKeys();
      totals = { version, hidings, steps: advanced };
    } catch (error) {
      // Such a store does without totals. Its readers count what they ask for.
      if (hasCode(error, 'TOO_LARGE')) return true;
      throw error;
    }
    await store.objects.put(totalsKey(store.storeId), encodeTotals(totals));
  }
  return true;
}

/** The steps of `totals`, brought up to the picker's version. Both curves are counted in one pass. */
async function advance(picker: Picker, totals: Totals): Promise<StepTotals[]> {
  const { rollouts } = picker;
  const stale = await staleSteps(changesSince(rollouts, totals), totals);
  const { where, blocks } = recounting(rollouts, stale, parseWhere(undefined));
  const tallies = [new Tally(CURVES.byStep), new Tally(CURVES.byDataset)];
  for (const span of rollouts.windows(blocks)) {
    const found = await picker.startingIn(span, where);
    for (const tally of tallies) await tally.add(found, rollouts.mayRecurAfter(span));
  }
  const [byStep, byDataset] = tallies.map((tally) => groupBy(tally.finish(), stepOfRow));
  const fresh = [...stale].map(([step, span]) => {
    const key = step ?? AFTER_STEPS;
    return { step, ...span, byStep: byStep?.get(key) ?? [], byDataset: byDataset?.get(key) ?? [] };
  });
  return [...totals.steps.filter(({ step }) => !stale.has(step)), ...fresh];
}

/** What it takes to count these steps again. */
export function recounting(
  { blocks }: Rollouts,
  stale: ReadonlyMap<Step, Span>,
  where: Where,
): Pick<Counting, 'where' | 'blocks'> {
  const spans = unite([...stale.values()]);
  return {
    where: withStepTest(where, (step) => stale.has(step === AFTER_STEPS ? null : step)),
    blocks: blocks.all.filter((block) => overlaps(spans, block)),
  };
}

const stepOf = (value: number): Step => (Number.isNaN(value) ? null : value);

/** Records that came or went, with the rollouts of a version that shows them. */
interface Change {
  readonly rollouts: Rollouts;
  readonly spans: readonly Span[];
}

export function changesSince(rollouts: Rollouts, totals: Totals): Change[] {
  const added = { rollouts, spans: [{ from: totals.version, until: rollouts.view.version }] };
  if (totals.hidings === rollouts.view.hidings) return [added];
  const { spans, earlier } = rollouts.rewoundSince(totals.version);
  return [added, { rollouts: earlier, spans }, { rollouts, spans }];
}

export const blocksOf = ({ rollouts, spans }: Change): Block[] =>
  rollouts.blocks.all.filter((block) => overlaps(spans, block));

async function* changedRollouts(changes: readonly Change[]): AsyncGenerator<Frame> {
  for (const change of changes) {
    for (const window of change.rollouts.windows(blocksOf(change))) {
      const spans = intersect([window], change.spans);
      yield change.rollouts.touching({ from: spans[0]?.from ?? 0, until: spans.at(-1)?.until ?? 0 });
    }
  }
}

/** The steps of the rollouts that changed, each with where all its first records lie. */
export async function staleSteps(changes: readonly Change[], totals: Totals): Promise<Map<Step, Span>> {
  const known = new Map(totals.steps.map((entry) => [entry.step, entry]));
  const touched = new Map<Step, { from: number; until: number }>();
  const touch = (step: Step, position: number): void => {
    let range = touched.get(step);
    if (!range) {
      range = { from: known.get(step)?.from ?? position, until: known.get(step)?.until ?? position };
      touched.set(step, range);
    }
    range.from = Math.min(range.from, position);
    range.until = Math.max(range.until, position + 1);
  };
  for await (const found of changedRollouts(changes)) {
    const [steps, setAt] = [found.numbers('step'), found.numbers('step_at')];
    found.numbers('position').forEach((position, row) => {
      touch(stepOf(steps[row] as number), position);
      // It may have been counted while it had no step.
      if ((setAt[row] as number) > position && known.has(null)) touch(null, position);
    });
  }
  return touched;
}
