import type { VNode } from 'preact';
import type { StatsBy, StatsRow, Where } from '../../../lib/shapes/reads.ts';
import type { Step } from '../curves/read-curve.ts';
import type { Run } from '../curves/runs.ts';
import { narrowed } from '../filter-text.ts';
import { Choice } from '../parts/controls.tsx';
import { Pager, pageOf } from '../parts/pager.tsx';
import { href, type Place, problemHref } from '../place.ts';
import { isInZoom, zoomOf } from '../selection.ts';
import { Differences } from './differences.tsx';
import { PagedList } from './paged-list.tsx';
import { type NamedStats, StatsTable } from './stats-table.tsx';
import { sortingHead } from './table.tsx';

const PAGE_SIZE = 25;
const KEYS = {
  dataset: 'Dataset',
  problem_id: 'Problem',
  policy_version: 'Policy',
  stop_reason: 'Stop reason',
  grader_id: 'Grader',
};
type Key = keyof typeof KEYS;

interface BreakdownProps {
  readonly place: Place;
  readonly where: Where;
}

/** The table under the curves. By step it is their own rows; by anything else the server counts the steps in view. */
export function Breakdown({ place, where, runs }: BreakdownProps & { runs: readonly Run[] }): VNode {
  const isComparing = runs.length > 1;
  const options = { step: 'Step', ...KEYS, ...(isComparing && { difference: 'Problems that differ most' }) };
  const by = Object.keys(options).find((key) => key === place.params.by) ?? 'step';
  const zoom = zoomOf(place);
  return (
    <>
      <div class="heading">
        <h2>Rewards by</h2>
        <Choice place={{ ...place, params: { ...place.params, by } }} param="by" options={options} />
        {by !== 'difference' && (
          <small>
            {[isComparing && by !== 'step' && place.store, zoom && `steps ${zoom.join(' to ')}`]
              .filter(Boolean)
              .join(', ')}
          </small>
        )}
      </div>
      {by === 'step' && <BySteps place={place} runs={runs} />}
      {by === 'difference' && <Differences place={place} where={where} />}
      {by in KEYS && <ByKey place={place} where={where} by={by as Key} />}
    </>
  );
}

/** The latest step first, with a row for each run. Runs that have no steps are compared only here. */
function BySteps({ place, runs }: { place: Place; runs: readonly Run[] }): VNode {
  const [zoom, { filter }] = [zoomOf(place), place.params];
  const rank = (step: Step): number => step ?? Number.MAX_SAFE_INTEGER;
  const all = runs
    .flatMap(({ name, rows }) => rows.filter(({ key }) => isInZoom(key, zoom)).map((row) => ({ run: name, row })))
    .sort((a, b) => rank(b.row.key) - rank(a.row.key));
  const page = pageOf(all, PAGE_SIZE, place.params.page);
  const rows = page.items.map(({ run, row: { key, dataset, ...row } }) => ({
    ...row,
    name: key,
    note: [runs.length > 1 && run, dataset].filter(Boolean).join(' · '),
    to: href(run, 'groups', {
      step: key ?? 'none',
      filter: dataset === undefined ? filter : narrowed(filter, 'dataset', dataset),
    }),
  }));
  return (
    <>
      <StatsTable heading="Step" rows={rows} />
      <Pager place={place} page={page} />
    </>
  );
}

function ByKey({ place, where, by }: BreakdownProps & { by: Key }): VNode {
  const { store, params } = place;
  const zoom = zoomOf(place);
  const query = {
    where,
    filters: zoom && { step: { gte: zoom[0], lte: zoom[1] } },
    by: (by === 'problem_id' ? [by, 'dataset'] : [by]) as StatsBy[],
    order: (['reward', '-reward'] as const).find((order) => order === params.rank),
  };
  type RowKey = string | null | [string, string | null];
  const named = ({ key, ...row }: StatsRow<RowKey>): NamedStats =>
    Array.isArray(key)
      ? { ...row, name: key[0], note: key[1], to: problemHref(store, { problem_id: key[0], dataset: key[1] }) }
      : { ...row, name: key, to: href(store, '', { by: null, filter: narrowed(params.filter, by, key) }) };
  return (
    <PagedList
      place={place}
      where={{ ...where, ...query.filters }}
      inputs={['stats', query]}
      size={PAGE_SIZE}
      param="rows_from"
      mayReadAll
      doing="Counting"
      load={(reader, range) => reader.statsPage<RowKey>({ ...query, ...range })}
    >
      {(rows, pager) => (
        <>
          <StatsTable
            heading={KEYS[by]}
            rows={rows.map(named)}
            meanHead={sortingHead(place, 'rank', 'reward', 'Mean')}
          />
          {pager}
        </>
      )}
    </PagedList>
  );
}
