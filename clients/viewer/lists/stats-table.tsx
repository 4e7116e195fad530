import type { VNode } from 'preact';
import type { StatsRow } from '../../../lib/shapes/reads.ts';
import { hasStopReasons, metricsOf, truncatedShare } from '../curves/measures.ts';
import { count, decimal, percent } from '../format.ts';
import { ColumnName } from './column-name.tsx';
import { NameCell } from './name-cell.tsx';

export interface NamedStats extends Omit<StatsRow, 'key'> {
  readonly name: string | number | null;
  readonly note?: string | null;
  readonly to: string;
}

interface StatsTableProps {
  readonly heading: string;
  readonly rows: readonly NamedStats[];
  /** In place of the plain one. */
  readonly meanHeader?: VNode;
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

/** Those that some row has a value for. A run with no steps has no other place for its metrics. */
function columnsOf(rows: readonly NamedStats[]): (readonly [label: string, textOf: TextOf])[] {
  const metrics = metricsOf(rows).map(({ title, of }) => [title, (row: NamedStats) => decimal(of(row))] as const);
  return [...Object.entries(COLUMNS).filter(([, textOf]) => rows.some(textOf)), ...metrics];
}

export function StatsTable({ heading, rows, meanHeader }: StatsTableProps): VNode {
  const columns = columnsOf(rows);
  return (
    <div class="table dense">
      <table>
        <thead>
          <tr>
            <th>{heading}</th>
            {meanHeader ?? <th class="number">Mean</th>}
            {columns.map(([label], nth) => (
              <th key={nth} class="number">
                <ColumnName text={label} />
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={row.to}>
              <NameCell to={row.to} name={String(row.name ?? 'Not set')} notes={[row.note]} />
              <td class="number">
                <b>{decimal(row.reward.mean)}</b>
                {row.non_finite > 0 && <small class="warning">{count(row.non_finite)} not finite</small>}
              </td>
              {columns.map(([, textOf], nth) => (
                <td key={nth} class="number">
                  {textOf(row) ?? decimal(null)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
