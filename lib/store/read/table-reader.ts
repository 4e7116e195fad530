// Every read of a view's records comes through here, so this is the one place that leaves out what a view must not show.

import pMap from 'p-map';
import { intersect, lengthOf, overlaps, type Span, spansOf, subtract } from '../../base/spans.ts';
import { endOf, spanOf, type TableEntry } from '../../format/manifest.ts';
import type { RecordBatch } from '../../record/arrow/apache.cjs';
import { decodeRows } from '../../record/arrow/decode.ts';
import type { Condition } from '../../record/condition.ts';
import type { Column } from '../../record/fields.ts';
import { type Found, findAmong } from '../tables/find.ts';
import { heldIn, readSpans, slicesOf, spanOfSlice } from '../tables/slices.ts';
import type { View } from './view.ts';

const TABLES_AT_ONCE = 16;

/** Those of these positions that the view would show of this table. */
function shownOf({ version, hidden }: View, table: TableEntry, spans: readonly Span[]): Span[] {
  return subtract(intersect(spans, [{ from: table.first, until: Math.min(endOf(table), version) }]), hidden);
}

/** The visible records of one table that lie in the span, or at these ascending positions. In order, and with `position`. */
export async function readTable(
  view: View,
  table: TableEntry,
  columns: readonly Column[],
  wanted: Span | readonly number[],
): Promise<RecordBatch[]> {
  return readSpans(view.store, table, columns, shownOf(view, table, 'from' in wanted ? [wanted] : spansOf(wanted)));
}

/** The visible records at these positions, in order. For narrow columns: nothing bounds its size. */
export async function readShown<C extends Column>(
  view: View,
  columns: readonly C[],
  spans: readonly Span[],
): Promise<Found<C>[]> {
  const read = (table: TableEntry): Promise<RecordBatch[]> =>
    readSpans(view.store, table, columns, shownOf(view, table, spans));
  const tables = view.tables.filter((table) => overlaps(spans, spanOf(table)));
  return decodeRows((await pMap(tables, read, { concurrency: TABLES_AT_ONCE })).flat());
}

export type { Found };

/** The visible records of one table that lie in the span and meet the conditions, in order. */
export async function findInTable<C extends Column>(
  view: View,
  table: TableEntry,
  columns: readonly C[],
  where: readonly Condition[],
  span: Span,
): Promise<Found<C>[]> {
  return findAmong(view.store, table, columns, where, shownOf(view, table, [span]));
}

/** One past the `count`th visible record from `from` on, or undefined if there are not that many. */
export async function positionAfter(view: View, from: number, count: number): Promise<number | undefined> {
  if (count === 0) return Math.min(view.version, from);
  if (count > view.version - from) return undefined;
  let left = count;
  for (const slice of view.tables.filter((table) => endOf(table) > from).flatMap(slicesOf)) {
    const shown = shownOf(view, slice.table, intersect([spanOfSlice(slice)], [{ from, until: view.version }]));
    if (slice.rows < left && lengthOf(shown) === slice.end - slice.first) {
      left -= slice.rows;
      continue;
    }
    for (const span of await heldIn(view.store, slice, shown)) {
      if (span.from + left <= span.until) return span.from + left;
      left -= span.until - span.from;
    }
  }
  return undefined;
}
