import { invalid, quote } from '../../../base/errors.ts';
import { kindOf } from '../../../format/keys.ts';
import { isMetricColumn } from '../../../record/rollout-fields.ts';
import { type AnyStatsRow, STATS_KEYS, type StatsBy } from '../../../shapes/reads.ts';
import type { View } from '../../read/view.ts';
import { Pace } from '../../search/pace.ts';
import type { Cursor, PageQuery } from '../../search/paging.ts';
import { compareValues, Ranking } from '../../search/ranking.ts';
import { Picker } from '../picker.ts';
import { beyondOneRequest } from '../summary/blocks.ts';
import { needsRecords, type Where } from '../where.ts';
import { statsBySteps, withStepTest } from './by-steps.ts';
import { compareKeys, type KeyPart } from './keys.ts';
import { Tally } from './tally.ts';
import { advance, CURVES, type Curve, loadTotals, needsTotals } from './totals.ts';

const MOST_ROWS = 750_000;

export interface StatsQuery extends PageQuery {
  readonly by: readonly StatsBy[];
  readonly where: Where;
  readonly order?: 'reward' | '-reward';
}

export interface StatsPage extends Cursor {
  readonly items: readonly AnyStatsRow[];
}

export function parseStatsKeys(names: readonly string[]): StatsBy[] {
  const keys = names.map((name) => {
    const key = isMetricColumn(name) ? name : STATS_KEYS.find((known) => known === name);
    if (key) return key;
    throw invalid(`by: expected one of ${STATS_KEYS.join(', ')} or metrics.<name>, found ${quote(name)}`);
  });
  if (keys.length === 0 || new Set(keys).size < keys.length)
    throw invalid(`by: give each key once, out of ${STATS_KEYS.join(', ')}`);
  if (keys.length > 1 && keys.includes('group')) throw invalid('by: group has all of its key already; give it alone');
  return keys;
}

/** Counts rollouts, not records. */
export async function computeStats(view: View, query: StatsQuery, pace = new Pace()): Promise<StatsPage> {
  const { by, order, from, offset, limit } = query;
  if (from !== undefined && by[0] !== 'step')
    throw invalid('from: is a step, so by must start with step; or page with offset');
  const picker = new Picker(view, pace);
  // The row of rollouts with no step comes after every step.
  const where =
    from === undefined ? query.where : withStepTest(query.where, (step) => step === undefined || step >= from);
  const compare = (a: AnyStatsRow, b: AnyStatsRow): number =>
    (order ? compareValues(a.reward.mean ?? Number.NaN, b.reward.mean ?? Number.NaN, order === '-reward') : 0) ||
    compareKeys(a.key, b.key);
  const ranking = new Ranking(compare, query, MOST_ROWS);

  const saved = await fromTotals(picker, by, where);
  if (saved) ranking.add(saved);
  else if (pace.isPartial && by[0] === 'step' && !order && offset === undefined && limit === undefined) {
    const next = await statsBySteps(picker, by, where, from, (rows) => ranking.add(rows));
    if (next !== undefined) return { ...ranking.page(view.version), next, hasMore: true };
  } else {
    const tally = new Tally(by);
    for (const span of picker.rollouts.windows(await picker.firstBlocks(where)))
      ranking.add(await tally.add(await picker.startingIn(span, where), picker.rollouts.mayRecurAfter(span)));
    ranking.add(tally.finish());
  }
  return ranking.page(view.version);
}

/** Undefined unless there are totals, and whole rows of them answer the question. */
async function fromTotals(
  { view, rollouts, pace }: Picker,
  by: readonly StatsBy[],
  where: Where,
): Promise<AnyStatsRow[] | undefined> {
  const curve = (Object.keys(CURVES) as Curve[]).find((name) => String(CURVES[name]) === String(by));
  const isOnKeys = !needsRecords(where) && where.columns.every(({ key }) => by.includes(key as StatsBy));
  if (!curve || !isOnKeys || !needsTotals(view, rollouts.blocks)) return undefined;
  // Totals are saved after a merge, so the generations are what they are likely to lack.
  for (const block of rollouts.blocks.all.slice(-32))
    if (kindOf(block.table.path) === 'generations') rollouts.blocks.prefetch(block);
  const totals = await loadTotals(view);
  if (!totals) return undefined;

  const passes = (key: StatsBy, part: KeyPart): boolean =>
    where.columns.every((test) => test.key !== key || test.check.passes(part ?? undefined));
  const steps = await advance(rollouts, totals, view.version, [curve], {
    isWanted: (step) => passes('step', step),
    // Bringing totals up to date cannot stop half way.
    isTooMuch: (blocks) => pace.isPartial && beyondOneRequest(view, blocks).length > 0,
  });
  return steps
    ?.flatMap((entry) => (passes('step', entry.step) ? entry[curve] : []))
    .filter(({ key }) => !Array.isArray(key) || passes('dataset', key[1] ?? null));
}
