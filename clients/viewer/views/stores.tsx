import type { VNode } from 'preact';
import type { RunEntry } from '../../../lib/shapes/catalog.ts';
import { isPicked } from '../../../lib/shapes/store-search.ts';
import { count } from '../format.ts';
import { NoStores } from '../parts/no-stores.tsx';
import { Empty, Loaded } from '../parts/states.tsx';
import { changed, href, place } from '../place.ts';
import { chosenTags, RunFilters } from '../runs/run-filters.tsx';
import { readRuns, sortRuns } from '../runs/run-rows.ts';
import { pickedRuns, RunTable } from '../runs/run-table.tsx';
import { SettingsDiff } from '../runs/settings-diff.tsx';
import { useLoad } from '../use-load.ts';

/** Each refresh has the service read every store's manifest. */
const POLLING = { everyMs: 30_000 };

export function StoresView(): VNode {
  const list = useLoad<RunEntry[]>((_, report) => readRuns((runs) => report(undefined, runs)), [], POLLING);
  return (
    <>
      <h1>Stores</h1>
      <Loaded from={list} doing="Listing the stores">
        {(runs) => (runs.length > 0 ? <Runs all={runs} /> : <NoStores />)}
      </Loaded>
    </>
  );
}

function Runs({ all }: { all: readonly RunEntry[] }): VNode {
  const { search, order } = place.params;
  const runs = all.filter((run) => isPicked(run, { search, tag: chosenTags() }));
  const picked = pickedRuns();
  const [first = '', ...others] = picked;
  return (
    <>
      <RunFilters runs={runs} />
      <div class="heading run-count">
        <span class="note" role="status">
          {count(runs.length)} of {count(all.length)}
        </span>
        {picked.length > 0 && (
          <a class="chip push" href={changed({ picked: null })} title="Pick none">
            {count(picked.length)} picked
          </a>
        )}
        {others.length > 0 && (
          <a class="button" href={href('', { vs: others.join() }, first)}>
            Compare curves
          </a>
        )}
      </div>
      {runs.length > 0 ? <RunTable runs={sortRuns(runs, order)} /> : <Empty>No store matches.</Empty>}
      {others.length > 0 && <SettingsDiff names={picked} />}
    </>
  );
}
