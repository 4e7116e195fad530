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
import { type Counting, count, stepOfRow } from './count.ts';
import { AFTER_STEPS, cursorOf, LEAST_STEP, placeOf } from './cursor.ts';
import { compareKeys, type KeyPart } from './keys.ts';
import {
  blocksOf,
  CURVES,
  type Curve,
  changesSince,
  loadTotals,
  needsTotals,
  recounting,
  staleSteps,
} from './totals.ts';

const MOST_ROWS = 750_000;

export interface StatsQuery extends PageQuery {
  readonly by: readonly StatsBy[];
  readonly where: Where;
  readonly order?: 'reward' | '-reward';
  readonly count_all?: boolean;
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

/** Takes from the totals the steps that they still have right, and counts the rest. */
export async function computeStats(view: View, query: StatsQuery, pace = new Pace()): Promise<StatsPage> {
  const { by, where, order, limit, count_all: countsAll } = query;
  const { step, skip } = placeOf(query, by[0] === 'step');
  const firstStep = step ?? LEAST_STEP;
  const compare = (a: AnyStatsRow, b: AnyStatsRow): number =>
    (order ? compareValues(a.reward.mean ?? Number.NaN, b.reward.mean ?? Number.NaN, order === '-reward') : 0) ||
    compareKeys(a.key, b.key);
  const ranking = new Ranking(compare, { offset: skip, limit }, MOST_ROWS);
  const picker = new Picker(view, pace);

  const totalled = countsAll ? undefined : await fromTotals(picker, by, where, firstStep);
  const { saved, ...rest } = totalled ?? {
    saved: [],
    where,
    blocks: await picker.firstBlocks(where),
  };
  const mayStop = pace.isPartial && step !== undefined && !order && skip === 0;
  const stoppedAt = await count(picker, { by, countsAll, firstStep, mayStop, ...rest }, (rows) => ranking.add(rows));
  ranking.add(saved.filter((row) => stoppedAt === undefined || stepOfRow(row) < stoppedAt));

  const page = ranking.page(view.version);
  if (stoppedAt === undefined || page.hasMore) return { ...page, next: cursorOf({ step, skip: page.next }) };
  return { ...page, next: cursorOf({ step: stoppedAt, skip: 0 }), hasMore: true };
}

/** The saved rows that hold, and what is left to count. Undefined unless whole rows of totals answer the question. */
async function fromTotals(
  { view, rollouts, pace }: Picker,
  by: readonly StatsBy[],
  where: Where,
  firstStep: number,
): Promise<(Pick<Counting, 'where' | 'blocks'> & { saved: AnyStatsRow[] }) | undefined> {
  const curve = (Object.keys(CURVES) as Curve[]).find((name) => String(CURVES[name]) === String(by));
  const isOnKeys = !needsRecords(where) && where.columns.every(({ key }) => by.includes(key as StatsBy));
  if (!curve || !isOnKeys || !needsTotals(view, rollouts.blocks)) return undefined;
  // Totals are saved after a merge, so the generations are what they are likely to lack.
  for (const block of rollouts.blocks.all.slice(-32))
    if (kindOf(block.table.path) === 'generations') rollouts.blocks.prefetch(block);
  const totals = await loadTotals(view);
  if (!totals) return undefined;
  const changes = changesSince(rollouts, totals);
  // Finding what has changed cannot stop half way.
  if (pace.isPartial && beyondOneRequest(view, changes.flatMap(blocksOf)).length > 0) return undefined;

  const passes = (key: StatsBy, part: KeyPart): boolean =>
    where.columns.every((test) => test.key !== key || test.check.passes(part ?? undefined));
  const isWanted = (step: number | null): boolean => (step ?? AFTER_STEPS) >= firstStep && passes('step', step);
  const stale = new Map([...(await staleSteps(changes, totals))].filter(([step]) => isWanted(step)));
  const saved = totals.steps
    .flatMap((entry) => (isWanted(entry.step) && !stale.has(entry.step) ? entry[curve] : []))
    .filter(({ key }) => !Array.isArray(key) || passes('dataset', key[1] ?? null));
  return { saved, ...recounting(rollouts, stale, where) };
}
