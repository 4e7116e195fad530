// From positions to the rows of a table. A table has gaps where records were erased or a rewind took a position. The
// manifest says only which slices have any, so that it does not grow with them; their position column says where.

import pMap from 'p-map';
import { RolloutStoreError } from '../../base/errors.ts';
import { intersect, lengthOf, positionsIn, type Span, unite } from '../../base/spans.ts';
import type { TableEntry } from '../../format/manifest.ts';
import type { RecordBatch } from '../../record/arrow/apache.cjs';
import type { Column } from '../../record/fields.ts';
import type { Runtime } from '../state/runtime.ts';
import type { Selection, Tables } from '../state/tables.ts';
import { DamagedTable } from './check.ts';

/** Runs of rows that are shorter than this on average are fetched in one list, and not one by one. */
const LONG_RUN_ROWS = 256;
const RUNS_AT_ONCE = 8;

export type TableReader = Runtime & { readonly tables: Pick<Tables, 'read'> };

/** A run of one table's rows that is known to fit in memory. */
export interface Slice {
  readonly table: TableEntry;
  /** Its records lie from this position up to `end`. There are fewer than that if it has gaps. */
  readonly first: number;
  readonly end: number;
  /** How many of the table's rows come before it. */
  readonly offset: number;
  readonly rows: number;
  readonly bytes: number;
}

export function slicesOf(table: TableEntry): Slice[] {
  let [end, rowsSoFar] = [table.first, 0];
  return table.slices.map(([rows, bytes, positions = rows]) => {
    end += positions;
    rowsSoFar += rows;
    return { table, first: end - positions, end, offset: rowsSoFar - rows, rows, bytes };
  });
}

export const spanOfSlice = ({ first, end }: Slice): Span => ({ from: first, until: end });

/** The wanted positions of one slice. `bytes` is about what they take with every column. */
export interface Part {
  readonly table: TableEntry;
  readonly within: Span[];
  readonly bytes: number;
}

export function partsIn(tables: readonly TableEntry[], spans: readonly Span[]): Part[] {
  return tables.flatMap(slicesOf).flatMap(({ table, first, end, bytes }) => {
    const within = intersect([{ from: first, until: end }], spans);
    return within.length > 0 ? { table, within, bytes: (bytes * lengthOf(within)) / (end - first) } : [];
  });
}

/** Those of these positions at which the slice has a record. */
export async function heldIn(reader: TableReader, slice: Slice, spans: readonly Span[]): Promise<Span[]> {
  const within = intersect([spanOfSlice(slice)], spans);
  return within.length > 0 ? intersect(await allHeldIn(reader, slice), within) : [];
}

/** How many records the table has at these positions. */
export async function countHeld(reader: TableReader, table: TableEntry, spans: readonly Span[]): Promise<number> {
  let count = 0;
  for (const slice of slicesOf(table)) {
    const isWhole = lengthOf(intersect([spanOfSlice(slice)], spans)) === slice.end - slice.first;
    count += isWhole ? slice.rows : lengthOf(await heldIn(reader, slice, spans));
  }
  return count;
}

/** The table's records at these positions, hidden or not. In order, and with `position`. */
export async function readSpans(
  reader: TableReader,
  table: TableEntry,
  columns: readonly Column[],
  spans: readonly Span[],
): Promise<RecordBatch[]> {
  const [expected, rows]: [Span[], Span[]] = [[], []];
  for (const slice of slicesOf(table)) {
    const wanted = await heldIn(reader, slice, spans);
    const held = wanted.length > 0 ? await allHeldIn(reader, slice) : [];
    let [at, offset] = [0, slice.offset];
    for (const span of wanted) {
      for (; (held[at] as Span).until <= span.from; at++) offset += lengthOf([held[at] as Span]);
      const from = offset + span.from - (held[at] as Span).from;
      rows.push({ from, until: from + span.until - span.from });
      expected.push(span);
    }
  }
  const withPosition = columns.includes('position') ? columns : [...columns, 'position' as const];
  const read = (selection: Selection): Promise<RecordBatch[]> => readRows(reader, table, withPosition, selection);
  const batches = (await pMap(selectionsOf(unite(rows)), read, { concurrency: RUNS_AT_ONCE })).flat();
  // Lance promises no order, and everything built on positions depends on it.
  const [found, sought] = [positionsOf(batches), unite(expected)];
  const isAsSought = found?.every(({ from, until }, at) => from === sought[at]?.from && until === sought[at].until);
  if (isAsSought && found?.length === sought.length) return batches;
  throw misplaced(reader, table);
}

/** The one way to a table's rows. It refuses a table that is known to be damaged. */
async function readRows(
  { objects, tables }: TableReader,
  table: TableEntry,
  columns: readonly Column[],
  selection: Selection,
): Promise<RecordBatch[]> {
  if (table.damage) throw new DamagedTable(objects, table.path, table.damage);
  return tables.read(table.path, columns, selection);
}

function selectionsOf(runs: readonly Span[]): Selection[] {
  if (runs.length > 1 && lengthOf(runs) < runs.length * LONG_RUN_ROWS) return [{ offsets: positionsIn(runs) }];
  return runs.map(({ from, until }) => ({ offset: from, count: until - from }));
}

async function allHeldIn(reader: TableReader, slice: Slice): Promise<readonly Span[]> {
  const { table, first, end, offset, rows } = slice;
  if (rows === end - first) return [spanOfSlice(slice)];
  const key = `${table.path}/${first}`;
  const cached = reader.heldPositions.get(key);
  if (cached) return cached;
  const held = positionsOf(await readRows(reader, table, ['position'], { offset, count: rows }));
  if (!held || lengthOf(intersect(held, [spanOfSlice(slice)])) !== rows) throw misplaced(reader, table);
  reader.heldPositions.set(key, held);
  return held;
}

/** Undefined unless they ascend. */
function positionsOf(batches: readonly RecordBatch[]): Span[] | undefined {
  const spans: { from: number; until: number }[] = [];
  for (const batch of batches) {
    const positions = batch.getChild('position')?.data[0]?.values as BigInt64Array;
    for (let row = 0; row < batch.numRows; row++) {
      const [position, last] = [Number(positions[row]), spans.at(-1)];
      if (last && position < last.until) return undefined;
      if (last?.until === position) last.until++;
      else spans.push({ from: position, until: position + 1 });
    }
  }
  return spans;
}

const misplaced = ({ objects }: TableReader, { path }: TableEntry): RolloutStoreError =>
  new RolloutStoreError(
    'INTERNAL',
    `${objects.uri(path)} does not hold the positions that the manifest says. Run verify on the store.`,
  );
