import pMap from 'p-map';
import { LIMITS, MIB, replyTooLarge } from '../../base/limits.ts';
import { countBelow, pack, sum } from '../../base/lists.ts';
import { endOf, type TableEntry } from '../../format/manifest.ts';
import type { RecordBatch } from '../../record/arrow/apache.cjs';
import type { Condition } from '../../record/condition.ts';
import type { Column } from '../../record/fields.ts';
import { mayHold } from '../read/lookup.ts';
import { type Found, findInTable, readTable } from '../read/table-reader.ts';
import type { Span, View } from '../read/view.ts';
import { mayMatch } from '../tables/find.ts';
import { slicesOf } from '../tables/slices.ts';

// The two ways into a view's tables: find rows by conditions, and fetch rows by position.

const TABLES_AT_ONCE = 32;
const BYTES_AT_ONCE = 128 * MIB;

export interface Piece {
  readonly table: TableEntry;
  readonly within: Span | number[];
  readonly bytes: number;
}

/** The rows that meet the conditions, in position order. For narrow columns, or few rows: nothing bounds its size. */
export async function findRows<C extends Column>(
  view: View,
  columns: readonly C[],
  where: readonly Condition[],
  span: Span = { from: 0, until: view.version },
): Promise<Found<C>[]> {
  const isWorthAsking = mayHold(view.store, where);
  const search = async (table: TableEntry): Promise<Found<C>[]> =>
    (await isWorthAsking(table)) ? findInTable(view, table, columns, where, span) : [];
  const tables = tablesFor(view, where).filter((table) => table.first < span.until && endOf(table) > span.from);
  return span.from < span.until ? (await pMap(tables, search, { concurrency: TABLES_AT_ONCE })).flat() : [];
}

/** The tables that their ranges do not rule out, in order. */
export const tablesFor = (view: View, where: readonly Condition[]): TableEntry[] =>
  view.tables.filter((table) => mayMatch(table, where));

/** The rows at these positions, which must ascend. Stops with a 413 once they outgrow a reply. */
export async function fetchRows(
  view: View,
  columns: readonly Column[],
  wanted: Span | readonly number[],
): Promise<RecordBatch[]> {
  const batches: RecordBatch[][] = [];
  let bytes = 0;
  for (const group of pack(piecesOf(view.tables, wanted), BYTES_AT_ONCE, (piece) => piece.bytes)) {
    const fetchPiece = async ({ table, within }: Piece): Promise<RecordBatch[]> => {
      const read = await readTable(view, table, columns, within);
      bytes += sum(read, (batch) => batch.data.byteLength);
      if (bytes > LIMITS.replyBytes) throw replyTooLarge();
      return read;
    };
    batches.push(...(await pMap(group, fetchPiece, { concurrency: TABLES_AT_ONCE })));
  }
  return batches.flat();
}

/** The wanted positions by slice. `bytes` is about what they take with every column. */
export function piecesOf(tables: readonly TableEntry[], wanted: Span | readonly number[]): Piece[] {
  return tables.flatMap(slicesOf).flatMap(({ table, first, end, bytes }) => {
    const within = cut(wanted, first, end);
    const count = 'from' in within ? within.until - within.from : within.length;
    return count > 0 ? [{ table, within, bytes: (bytes * count) / (end - first) }] : [];
  });
}

function cut(wanted: Span | readonly number[], first: number, end: number): Span | number[] {
  if (!('from' in wanted)) return wanted.slice(countBelow(wanted, first), countBelow(wanted, end));
  return { from: Math.max(first, wanted.from), until: Math.min(end, wanted.until) };
}
