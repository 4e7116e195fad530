import type { Column, Row } from '../../record/fields.ts';
import { type Found, findRows } from '../read/table-reader.ts';
import type { View } from '../read/view.ts';

/** A rollout's records, by `sequence_order` and then position. */
export async function getTrajectory(view: View, rolloutId: string, columns: readonly Column[]): Promise<Row[]> {
  const rows = await findRows(view, withOrderColumns(columns), [{ column: 'rollout_id', op: 'eq', value: rolloutId }]);
  return asTrajectory(rows, columns);
}

export type TrajectoryRow = Found<'sequence_order'>;

export const withOrderColumns = (columns: readonly Column[]): Column[] => [
  ...new Set([...columns, 'sequence_order' as const]),
];

/** Sorts the rows, and drops what was read only for that. */
export function asTrajectory(rows: TrajectoryRow[], columns: readonly Column[]): Row[] {
  rows.sort((a, b) => a.sequence_order - b.sequence_order || a.position - b.position);
  return columns.includes('sequence_order') ? rows : rows.map(({ sequence_order: _, ...row }) => row);
}
