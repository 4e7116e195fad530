// The manifest counts each table's hidden records, so that `row_count` is exact with no table opened.

import { sum } from '../../base/lists.ts';
import { intersect, overlaps, type Span } from '../../base/spans.ts';
import { type Manifest, spanOf } from '../../format/manifest.ts';
import type { TableStore } from '../state/runtime.ts';
import { countHeld } from '../tables/slices.ts';

/** How many records of some kind a table has. */
export interface Count extends Span {
  readonly rows: number;
}

/** For each table, its records at these positions. */
export async function countIn(store: TableStore, { tables }: Manifest, spans: readonly Span[]): Promise<Count[]> {
  const counts: Count[] = [];
  for (const table of tables)
    counts.push({ ...spanOf(table), rows: await countHeld(store, table, intersect([spanOf(table)], spans)) });
  return counts;
}

export const rowsIn = (counts: readonly Count[]): number => sum(counts, ({ rows }) => rows);

/** A table that was merged since the count takes over those of its inputs. */
export function withHiddenRows(
  manifest: Manifest,
  hidden: readonly Count[],
  restored: readonly Count[] = [],
): Manifest {
  const tables = manifest.tables.map((table) => {
    const own = (counts: readonly Count[]): number =>
      rowsIn(counts.filter((count) => overlaps([count], spanOf(table))));
    return { ...table, hiddenRows: (table.hiddenRows ?? 0) + own(hidden) - own(restored) || undefined };
  });
  return { ...manifest, tables };
}
