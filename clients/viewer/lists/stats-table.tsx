import type { VNode } from 'preact';
import { hasStopReasons, metricsOf, type Stats, truncatedShare } from '../curves/measures.ts';
import { count, decimal, percent } from '../format.ts';
import { column, Table, type TableProps } from './table.tsx';

interface StatsTableProps<Row> extends Pick<TableProps<Row>, 'heading' | 'rows' | 'nameOf'> {
  /** In place of the plain one. */
  readonly meanHead?: VNode;
}

/** Null where there is nothing to say. */
type TextOf = (row: Stats) => string | null;

const COLUMNS: Record<string, TextOf> = {
  Std: ({ reward }) => decimal(reward.std),
  Min: ({ reward }) => decimal(reward.min),
  Max: ({ reward }) => decimal(reward.max),
  'Best of group': (row) => decimal(row.best_reward_mean),
  Rollouts: (row) => count(row.rollouts),
  Unrewarded: (row) => (row.unrewarded > 0 ? count(row.unrewarded) : null),
  Groups: (row) => count(row.groups),
  Flat: (row) => percent(row.flat_groups / row.groups),
  Truncated: (row) => (hasStopReasons(row) ? percent(truncatedShare(row)) : null),
  Tokens: ({ output_tokens_mean: mean }) => (mean === null ? null : count(Math.round(mean))),
};

const meanOf = ({ reward, non_finite }: Stats): VNode => (
  <>
    <b>{decimal(reward.mean)}</b>
    {non_finite > 0 && <small class="warning">{count(non_finite)} not finite</small>}
  </>
);

/** It has the columns that some row has a value for. A run with no steps has no other place for its metrics. */
export function StatsTable<Row extends Stats>({ heading, rows, nameOf, meanHead }: StatsTableProps<Row>): VNode {
  const columns = [
    { ...column('Mean', meanOf), ...(meanHead && { head: meanHead }) },
    ...Object.entries(COLUMNS).map(
      ([label, textOf]) => rows.some(textOf) && column<Stats>(label, (row) => textOf(row) ?? decimal(null)),
    ),
    ...metricsOf(rows).map(({ title, of }) => column<Stats>(title, (row) => decimal(of(row)))),
  ];
  return <Table rows={rows} heading={heading} nameOf={nameOf} columns={columns} isDense />;
}
