// Cleanup saves the stats of each step. A reader works out again only the steps whose rollouts have since
// gained records, or been hidden or restored by a rewind.

import { type Deadline, hasPassed } from '../../../base/clock.ts';
import { hasCode } from '../../../base/errors.ts';
import { groupBy, pack, sum } from '../../../base/lists.ts';
import { intersect, overlaps } from '../../../base/spans.ts';
import { totalsKey } from '../../../format/keys.ts';
import { decodeTotals, encodeTotals, type StepTotals, type Totals } from '../../../format/totals.ts';
import type { AnyStatsRow } from '../../../shapes/reads.ts';
import { readView, type Span, type View } from '../../read/view.ts';
import { type Frame, keep } from '../frame/frame.ts';
import { type Narrow, Rollouts } from '../rollouts.ts';
import { type Block, Blocks } from '../summary/blocks.ts';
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
        return advance(new Rollouts({ ...now, version }), totals, version, ['byStep', 'byDataset']);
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

/**
 * The steps of `totals`, with these curves brought up to `version` for the steps that are wanted.
 * Undefined if that is too much.
 */
export async function advance(
  rollouts: Rollouts,
  totals: Totals,
  version: number,
  curves: readonly Curve[],
  {
    isWanted = () => true,
    isTooMuch = () => false,
  }: { isWanted?(step: Step): boolean; isTooMuch?(blocks: readonly Block[]): boolean } = {},
): Promise<StepTotals[] | undefined> {
  const changes: Change[] = [{ rollouts, spans: [{ from: totals.version, until: version }] }];
  if (totals.hidings !== rollouts.view.hidings) {
    const { spans, earlier } = rollouts.rewoundSince(totals.version);
    changes.push({ rollouts: earlier, spans }, { rollouts, spans });
  }
  if (isTooMuch(changes.flatMap(blocksOf))) return undefined;
  const steps = new Map(totals.steps.map((entry) => [entry.step, entry]));
  const touched = await touchedSteps(changes, steps);
  for (const step of touched.keys()) if (!isWanted(step)) touched.delete(step);

  const narrow: Narrow = (rows, mayBePlaced) => {
    const values = rows.numbers('step');
    return keep(
      rows,
      (row) => touched.has(stepOf(values[row] as number)) || (mayBePlaced && Number.isNaN(values[row])),
    );
  };
  const spans = [...touched.values()];
  const blocks = rollouts.blocks.all.filter((block) =>
    spans.some(({ from, until }) => from < block.until && until > block.from),
  );
  if (isTooMuch(blocks)) return undefined;
  const tallies = curves.map((curve) => new Tally(CURVES[curve]));
  for (const span of rollouts.windows(blocks)) {
    const found = await rollouts.startingIn(span, narrow);
    for (const tally of tallies) await tally.add(found, rollouts.mayRecurAfter(span));
  }

  const rowsOf = (curve: Curve): Map<Step, AnyStatsRow[]> =>
    groupBy(tallies[curves.indexOf(curve)]?.finish() ?? [], ({ key }) => (Array.isArray(key) ? key[0] : key) as Step);
  const [byStep, byDataset] = [rowsOf('byStep'), rowsOf('byDataset')];
  for (const [step, span] of touched)
    steps.set(step, { step, ...span, byStep: byStep.get(step) ?? [], byDataset: byDataset.get(step) ?? [] });
  return [...steps.values()];
}

const stepOf = (value: number): Step => (Number.isNaN(value) ? null : value);

/** Records that came or went, with the rollouts of a version that shows them. */
interface Change {
  readonly rollouts: Rollouts;
  readonly spans: readonly Span[];
}

const blocksOf = ({ rollouts, spans }: Change): Block[] =>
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
async function touchedSteps(changes: readonly Change[], known: ReadonlyMap<Step, Span>): Promise<Map<Step, Span>> {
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
