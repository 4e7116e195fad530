import type { VNode } from 'preact';
import type { Where } from '../../../lib/shapes/reads.ts';
import { count, counted, decimal } from '../format.ts';
import { Id } from '../parts/id.tsx';
import { Pager, pageOf } from '../parts/pager.tsx';
import { Empty, Loaded } from '../parts/states.tsx';
import { type Place, problemHref } from '../place.ts';
import { runsOf, zoomOf } from '../selection.ts';
import { StoreReader } from '../store-reader.ts';
import { useRead } from '../use-read.ts';
import { type Comparison, compareProblems } from './compare-problems.ts';
import { NameCell } from './name-cell.tsx';

/** The problems on which the compared runs' mean rewards are furthest apart. */
export function Differences({ place, where }: { place: Place; where: Where }): VNode {
  const [runs, zoom] = [runsOf(place), zoomOf(place)];
  const comparison = useRead<Comparison>(
    ({ signal, report }) =>
      compareProblems(
        runs.map((name) => new StoreReader(name, signal)),
        where,
        zoom,
        report,
      ),
    ['differences', runs, where, zoom],
    { mayReadAll: true },
  );
  return (
    <Loaded from={comparison} doing="Comparing problems">
      {({ steps, differences, shared, unshared }) => {
        if (steps && steps[0] > steps[1]) return <Empty>The runs have no step in common here.</Empty>;
        const within = steps ? ` in steps ${steps.join(' to ')}` : '';
        if (shared === 0) return <Empty>No problem has a reward in every run{within}.</Empty>;
        const page = pageOf(differences, 25, place.params.page);
        return (
          <>
            <p class="note">
              Mean reward{within}, on the {counted(shared, 'problem')} that every run has.
              {unshared > 0 && ` Left out: ${count(unshared)} that some run has no finite reward for.`}
              {steps && ' Drag across a chart to compare fewer steps.'}
            </p>
            <div class="table">
              <table>
                <thead>
                  <tr>
                    <th>Problem</th>
                    {runs.map((name) => (
                      <th key={name} class="number name">
                        <Id text={name} />
                      </th>
                    ))}
                    <th class="number">Gap</th>
                  </tr>
                </thead>
                <tbody>
                  {page.items.map((row) => (
                    <tr key={problemHref(place.store, row)}>
                      <NameCell to={problemHref(place.store, row)} name={row.problem_id} notes={[row.dataset]} />
                      {row.means.map((mean, run) => (
                        <td key={run} class="number">
                          {decimal(mean)}
                          <small>{counted(row.counts[run] ?? 0, 'rollout')}</small>
                        </td>
                      ))}
                      <td class="number">
                        <b>{decimal(row.gap)}</b>
                      </td>
                    </tr>
                  ))}
                </tbody>
              </table>
            </div>
            <Pager place={place} page={page} />
          </>
        );
      }}
    </Loaded>
  );
}
