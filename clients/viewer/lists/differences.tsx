import type { VNode } from 'preact';
import type { Where } from '../../../lib/shapes/reads.ts';
import { count, counted, decimal } from '../format.ts';
import { Id } from '../parts/id.tsx';
import { pageOf } from '../parts/pager.tsx';
import { Empty, Loaded } from '../parts/states.tsx';
import { problemHref } from '../place.ts';
import { zoomOf } from '../selection.ts';
import { useRead } from '../use-read.ts';
import { type Comparison, compareProblems, type Difference } from './compare-problems.ts';
import { useProblemTexts } from './problem-text.ts';
import { type Column, column, type Name, Table } from './table.tsx';

const PAGE_SIZE = 25;

/** The problems on which these runs' mean rewards are furthest apart. */
export function Differences({ where, runs }: { where: Where; runs: readonly string[] }): VNode {
  const zoom = zoomOf();
  const comparison = useRead<Comparison>(
    (reader, report) => compareProblems(runs.map(reader.of), where, zoom, report),
    ['differences', runs, where, zoom],
    { mayReadAll: true },
  );
  const textOf = useProblemTexts(pageOf(comparison.value?.differences ?? [], PAGE_SIZE).items);
  const nameOf = (row: Difference): Name => ({
    to: problemHref(row),
    name: row.problem_id,
    text: textOf(row),
    notes: [row.dataset],
  });
  const columns = [...runs.map(columnOfRun), column<Difference>('Gap', ({ gap }) => <b>{decimal(gap)}</b>)];
  return (
    <Loaded from={comparison} doing="Comparing problems">
      {({ steps, differences, shared, unshared }) => {
        if (steps && steps[0] > steps[1]) return <Empty>The runs have no step in common here.</Empty>;
        const within = steps ? ` in steps ${steps.join(' to ')}` : '';
        if (shared === 0) return <Empty>No problem has a reward in every run{within}.</Empty>;
        return (
          <>
            <p class="note">
              Mean reward{within}, on the {counted(shared, 'problem')} that every run has.
              {unshared > 0 && ` Left out: ${count(unshared)} that some run has no finite reward for.`}
              {steps && ' Drag across a chart to compare fewer steps.'}
            </p>
            <Table rows={differences} pageSize={PAGE_SIZE} heading="Problem" nameOf={nameOf} columns={columns} />
          </>
        );
      }}
    </Loaded>
  );
}

const columnOfRun = (name: string, run: number): Column<Difference> => ({
  head: (
    <th class="number name">
      <Id text={name} />
    </th>
  ),
  cell: ({ means, counts }) => (
    <td class="number">
      {decimal(means[run])}
      <small>{counted(counts[run] ?? 0, 'rollout')}</small>
    </td>
  ),
});
