import type { VNode } from 'preact';
import type { Rollout, Where } from '../../../lib/shapes/reads.ts';
import { metricNamesOf } from '../curves/measures.ts';
import { count, decimal } from '../format.ts';
import { href, place } from '../place.ts';
import { withinStep } from '../selection.ts';
import { useRead } from '../use-read.ts';
import { Download } from './download.tsx';
import { soughtBy } from './excerpt.ts';
import { PagedList } from './paged-list.tsx';
import { cellOf, numberColumnsOf } from './rollout-columns.ts';
import { type Hit, type ListedRollout, loadRolloutPage } from './rollout-page.ts';
import { column, type Name, sortingHead, Table } from './table.tsx';

/** The rollouts that `where` picks, a row each. A row also shows the record that passed `where.any`, or that gave the label `flagged`. */
export function RolloutList({ where, flagged }: { where: Where; flagged?: string }): VNode {
  const order = place.params.sort_by;
  const query = { where, filters: withinStep(), order };
  const doing = where.any ? 'Searching' : order ? 'Sorting' : 'Reading';
  // Any wider question would read the whole run.
  const steps = { where: { step: where.step }, filters: query.filters };
  const metrics = useRead(async (reader) => metricNamesOf(await reader.stats(steps)), ['metrics', steps]);
  return (
    <PagedList
      name={`rollouts ${flagged}`}
      query={query}
      size={50}
      doing={doing}
      load={(reader, page) => loadRolloutPage(reader, page, flagged)}
    >
      {(rows) => (
        <>
          <Download key={JSON.stringify(query)} query={query} />
          <RolloutTable where={where} rows={rows} metrics={metrics.value ?? []} />
        </>
      )}
    </PagedList>
  );
}

interface RolloutTableProps {
  readonly where: Where;
  readonly rows: readonly ListedRollout[];
  /** Those that any page of the list may have. */
  readonly metrics: readonly string[];
}

function RolloutTable({ where, rows, metrics }: RolloutTableProps): VNode {
  const hasEndings = rows.some(
    (one) => one.stop_reason !== undefined || one.include_in_training === false || one.done === false,
  );
  const sought = soughtBy(where.any);
  // `regex` is of `q` too, so a search that is not this one stays behind.
  const find = sought && {
    find: sought.text,
    regex: sought.isRegex ? 1 : null,
    ...(sought.text !== place.params.q && { q: null }),
  };
  const nameOf = ({ rollout_id: id, dataset, problem_id, prompt, hit }: ListedRollout): Name => ({
    to: href('rollout', { id, at: hit?.id, ...find }),
    name: id,
    caption: prompt,
    notes: [dataset, problem_id !== id && !prompt && problem_id],
  });
  const columns = [
    rows.some(({ hit }) => hit) &&
      column<ListedRollout>(where.any ? 'First match' : 'Reason', ({ hit }) => hit && <Match hit={hit} />, 'fill'),
    ...numberColumnsOf(rows, metrics, place.params.sort_by).map(([name, label]) => ({
      head: sortingHead('sort_by', name, label),
      cell: (rollout: Rollout) => <NumberCell rollout={rollout} column={name} />,
    })),
    hasEndings && column('Stop', ending, 'ending'),
  ];
  return <Table rows={rows} heading="Rollout" nameOf={nameOf} columns={columns} isDense />;
}

const ending = ({ stop_reason, done, include_in_training }: Rollout): VNode => (
  <>
    {stop_reason}
    {done === false && <small>under way</small>}
    {include_in_training === false && <small class="warning">excluded</small>}
  </>
);

function NumberCell({ rollout, column }: { rollout: Rollout; column: string }): VNode {
  const value = cellOf(rollout, column) as number | string | undefined;
  if (column === 'policy_version' || column === 'created_at') return <td class="number">{value ?? decimal(value)}</td>;
  const text = column.startsWith('num_') && value !== undefined ? count(Number(value)) : decimal(value);
  const isOdd = value !== undefined && !Number.isFinite(Number(value));
  return <td class={isOdd ? 'number warning' : 'number'}>{column === 'reward' ? <b>{text}</b> : text}</td>;
}

const Match = ({ hit: { role, before, found, after, others } }: { hit: Hit }): VNode => (
  <>
    <small>
      <span class="role" data-role={role}>
        {role}
      </span>
      {others > 0 && ` and ${count(others)} more`}
    </small>
    <div class="excerpt">
      {before}
      {found && <mark>{found}</mark>}
      {after}
    </div>
  </>
);
