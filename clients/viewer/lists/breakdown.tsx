import type { VNode } from 'preact';
import type { StatsBy, StatsRow, Where } from '../../../lib/shapes/reads.ts';
import type { Step } from '../curves/read-curve.ts';
import type { Run } from '../curves/runs.ts';
import { narrowed } from '../filter-text.ts';
import { Choice, choiceIn } from '../parts/controls.tsx';
import { Pager, pageOf } from '../parts/pager.tsx';
import { href, place, problemHref } from '../place.ts';
import { isInZoom, zoomOf } from '../selection.ts';
import { Differences } from './differences.tsx';
import { PagedList } from './paged-list.tsx';
import { type Problem, useProblemTexts } from './problem-text.ts';
import { StatsTable } from './stats-table.tsx';
import { type Name, sortingHead } from './table.tsx';

const PAGE_SIZE = 25;
const KEYS = {
  dataset: 'Dataset',
  problem_id: 'Problem',
  policy_version: 'Policy',
  stop_reason: 'Stop reason',
  grader_id: 'Grader',
};
type Key = keyof typeof KEYS;
type KeyRow = StatsRow<string | null | [problem_id: string, dataset: string | null]>;

/** The table under the curves. By step it is their own rows; by anything else the server counts the steps in view. */
export function Breakdown({ where, runs }: { where: Where; runs: readonly Run[] }): VNode {
  const isComparing = runs.length > 1;
  const options = { step: 'Step', ...KEYS, ...(isComparing && { difference: 'Problems that differ most' }) };
  const choice = choiceIn('by', options);
  const by = choice.chosen ?? '';
  const zoom = zoomOf();
  return (
    <>
      <div class="heading">
        <h2>Rewards by</h2>
        <Choice {...choice} />
        {by !== 'difference' && (
          <small>
            {[isComparing && by !== 'step' && place.store, zoom && `steps ${zoom.join(' to ')}`]
              .filter(Boolean)
              .join(', ')}
          </small>
        )}
      </div>
      {by === 'step' && <BySteps runs={runs} />}
      {by === 'difference' && <Differences where={where} runs={runs.map(({ name }) => name)} />}
      {by in KEYS && <ByKey where={where} by={by as Key} />}
    </>
  );
}

/** The latest step first, with a row for each run. Runs that have no steps are compared only here. */
function BySteps({ runs }: { runs: readonly Run[] }): VNode {
  const [zoom, { filter }] = [zoomOf(), place.params];
  const rank = (step: Step): number => step ?? Number.MAX_SAFE_INTEGER;
  const all = runs
    .flatMap(({ name, rows }) => rows.filter(({ key }) => isInZoom(key, zoom)).map((row) => ({ ...row, run: name })))
    .sort((a, b) => rank(b.key) - rank(a.key));
  const nameOf = ({ run, key, dataset }: (typeof all)[number]): Name => ({
    name: key,
    notes: [runs.length > 1 && run, dataset],
    to: href('groups', { step: key ?? 'none', filter: narrowed(filter, 'dataset', dataset) }, run),
  });
  const page = pageOf(all, PAGE_SIZE);
  return (
    <>
      <StatsTable heading="Step" rows={page.items} nameOf={nameOf} />
      <Pager page={page} />
    </>
  );
}

function ByKey({ where, by }: { where: Where; by: Key }): VNode {
  const { params } = place;
  const zoom = zoomOf();
  const query = {
    where,
    filters: zoom ? { step: { gte: zoom[0], lte: zoom[1] } } : {},
    by: (by === 'problem_id' ? [by, 'dataset'] : [by]) as StatsBy[],
    order: (['reward', '-reward'] as const).find((order) => order === params.rank),
  };
  return (
    <PagedList
      name="stats"
      query={query}
      shownWhere={{ ...where, ...query.filters }}
      size={PAGE_SIZE}
      param="rows_from"
      isRanked
      mayReadAll
      doing="Counting"
      load={(reader, page) => reader.statsPage<KeyRow['key']>(page)}
    >
      {(rows) => <KeyTable by={by} rows={rows} />}
    </PagedList>
  );
}

function KeyTable({ by, rows }: { by: Key; rows: readonly KeyRow[] }): VNode {
  const problemOf = ({ key }: KeyRow): Problem => (Array.isArray(key) ? { problem_id: key[0], dataset: key[1] } : {});
  const textOf = useProblemTexts(rows.map(problemOf));
  const nameOf = (row: KeyRow): Name =>
    Array.isArray(row.key)
      ? { name: row.key[0], text: textOf(problemOf(row)), notes: [row.key[1]], to: problemHref(problemOf(row)) }
      : { name: row.key, to: href('', { by: null, filter: narrowed(place.params.filter, by, row.key) }) };
  return <StatsTable heading={KEYS[by]} rows={rows} nameOf={nameOf} meanHead={sortingHead('rank', 'reward', 'Mean')} />;
}
