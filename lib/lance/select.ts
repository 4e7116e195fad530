import type * as lancedb from '@lancedb/lancedb';
import pLimit from 'p-limit';
import { LIMITS, MIB, replyTooLarge } from '../base/limits.ts';
import { pack, sum } from '../base/lists.ts';
import type { RecordBatch } from '../record/arrow/apache.cjs';
import { decodeRows } from '../record/arrow/decode.ts';
import { encodeRows, withColumns } from '../record/arrow/encode.ts';
import { passes } from '../record/condition.ts';
import { ALL_FIELDS, type Column, type Kind, type Row } from '../record/fields.ts';
import type { Selection } from '../store/tables/tables.ts';
import { DERIVED_FROM, derivedColumns } from './derived.ts';
import { toSql } from './sql.ts';

const BATCH_ROWS = 1024;
/** At the usual length, most of a narrow scan goes into the batches themselves. */
const NARROW_BATCH_ROWS = 65_536;
const FIXED_WIDTH: readonly Kind[] = ['int32', 'int64', 'position', 'float64', 'boolean', 'time'];
const OF_LIMITED_LENGTH: readonly Column[] = ['id', 'rollout_id', 'group_id', 'fingerprint', 'blob'];

/** How much Lance may copy under the nulls of one batch, and in how many reads at a time. */
const COPIED_BYTES = 16 * MIB;
const inTurn = pLimit(2);

export interface OpenTable {
  readonly table: lancedb.Table;
  /** A table has the columns of the release that wrote it. */
  readonly stored: ReadonlySet<string>;
  /** The bytes that Lance may put under each null of a column. See constant-pages.ts. */
  copiedTexts(): Promise<ReadonlyMap<string, number>>;
}

export async function select(open: OpenTable, columns: readonly Column[], wanted: Selection): Promise<RecordBatch[]> {
  const { table, stored } = open;
  const tests = 'where' in wanted ? wanted.where : [];
  if (tests.some((test) => !stored.has(test.column) && !passes(undefined, test))) return [];
  const selection = 'where' in wanted ? { where: tests.filter(({ column }) => stored.has(column)) } : wanted;
  const present = columns.filter((name) => stored.has(name));
  if (present.length === 0) present.push('position');

  const derived = derivedColumns(columns, stored);
  const read = [...present, ...tests.map(({ column }) => column), ...(derived.length > 0 ? DERIVED_FROM : [])];
  const wide = [...new Set(read)].filter((name) => !isNarrow(name));
  const copied = wide.length > 0 ? await open.copiedTexts() : new Map<string, number>();
  const copiedBytes = sum(wide, (name) => copied.get(name) ?? 0);
  // The manifest tells a caller how large a range or a list of rows is. Nothing tells what a condition finds.
  const mostBytes = 'where' in selection ? LIMITS.replyBytes : Number.POSITIVE_INFINITY;
  // `repeat` builds its column anew, with nothing under a null, before it leaves Lance.
  const expressions = new Map([
    ...present.map((name): [Column, string] => [name, copied.has(name) ? `repeat(\`${name}\`, 1)` : `\`${name}\``]),
    ...derived,
  ]);
  if (copiedBytes === 0) {
    const query = queryOf(table, selection).select(derived.length > 0 ? expressions : present);
    return collect(stream(query, wide.length > 0 ? BATCH_ROWS : NARROW_BATCH_ROWS), columns, mostBytes);
  }
  const rowsAtOnce = Math.min(BATCH_ROWS, Math.ceil(COPIED_BYTES / copiedBytes));
  return inTurn(() =>
    collect(
      joined(shortBatches(table, expressions, selection, rowsAtOnce), [...expressions.keys()]),
      columns,
      mostBytes,
    ),
  );
}

async function collect(
  found: AsyncIterable<RecordBatch>,
  columns: readonly Column[],
  mostBytes: number,
): Promise<RecordBatch[]> {
  const batches: RecordBatch[] = [];
  let bytes = 0;
  for await (const batch of found) {
    bytes += batch.data.byteLength;
    if (bytes > mostBytes) throw replyTooLarge();
    if (batch.numRows > 0) batches.push(withColumns(batch, columns));
  }
  return batches;
}

const isNarrow = (name: Column): boolean =>
  FIXED_WIDTH.includes(ALL_FIELDS[name].kind) || OF_LIMITED_LENGTH.includes(name);

function queryOf(table: lancedb.Table, selection: Selection): lancedb.Query | lancedb.TakeQuery {
  if ('offsets' in selection) return table.takeOffsets([...selection.offsets]);
  if ('where' in selection) return table.query().where(toSql(selection.where));
  return table.query().offset(selection.offset).limit(selection.count);
}

/** LanceDB's public ways to set the length of batches all collect them first. */
interface Streamed {
  execute(options: lancedb.QueryExecutionOptions): AsyncIterable<RecordBatch>;
}

const stream = (query: lancedb.Query | lancedb.TakeQuery, maxBatchLength: number): AsyncIterable<RecordBatch> =>
  (query as unknown as Streamed).execute({ maxBatchLength });

/** A short batch takes far more memory than its rows. */
async function* joined(batches: AsyncIterable<RecordBatch>, columns: readonly Column[]): AsyncGenerator<RecordBatch> {
  let [rows, bytes]: [Row[], number] = [[], 0];
  for await (const batch of batches) {
    rows.push(...decodeRows([batch]));
    bytes += batch.data.byteLength;
    if (rows.length < BATCH_ROWS && bytes < COPIED_BYTES) continue;
    yield encodeRows(rows, columns);
    [rows, bytes] = [[], 0];
  }
  yield encodeRows(rows, columns);
}

async function* shortBatches(
  table: lancedb.Table,
  expressions: Map<string, string>,
  selection: Selection,
  maxBatchLength: number,
): AsyncGenerator<RecordBatch> {
  // Lance decodes all the rows of a take at once, whatever the length of its batches.
  const parts =
    'offsets' in selection
      ? pack(selection.offsets, maxBatchLength, () => 1).map((offsets) => ({ offsets }))
      : [selection];
  for (const part of parts) yield* stream(queryOf(table, part).select(expressions), maxBatchLength);
}
