import type { VNode } from 'preact';
import type { StatsRow } from '../../../lib/shapes/reads.ts';
import { hasStopReasons, metricsOf, truncatedShare } from '../curves/measures.ts';
import { count, decimal, percent } from '../format.ts';
import { column, type Name, Table } from './table.tsx';

export interface NamedStats extends Omit<StatsRow, 'key'> {
  readonly name: string | number | null;
  readonly note?: string | null;
  readonly to: string;
}

interface StatsTableProps {
  readonly heading: string;
  readonly rows: readonly NamedStats[];
  /** In place of the plain one. */
  readonly meanHead?: VNode;
}

/** Null where there is nothing to say. */
type TextOf = (row: NamedStats) => string | null;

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

const meanOf = ({ reward, non_finite }: NamedStats): VNode => (
  <>
    <b>{decimal(reward.mean)}</b>
    {non_finite > 0 && <small class="warning">{count(non_finite)} not finite</small>}
  </>
);

/** It has the columns that some row has a value for. A run with no steps has no other place for its metrics. */
export function StatsTable({ heading, rows, meanHead }: StatsTableProps): VNode {
  const columns = [
    { ...column('Mean', meanOf), ...(meanHead && { head: meanHead }) },
    ...Object.entries(COLUMNS).map(
      ([label, textOf]) => rows.some(textOf) && column<NamedStats>(label, (row) => textOf(row) ?? decimal(null)),
    ),
    ...metricsOf(rows).map(({ title, of }) => column<NamedStats>(title, (row) => decimal(of(row)))),
  ];
  const nameOf = ({ to, name, note }: NamedStats): Name => ({ to, name: String(name ?? 'Not set'), notes: [note] });
  return <Table rows={rows} heading={heading} nameOf={nameOf} columns={columns} isDense />;
}
