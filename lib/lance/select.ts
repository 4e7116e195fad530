import type * as lancedb from '@lancedb/lancedb';
import pLimit from 'p-limit';
import { MIB } from '../base/limits.ts';
import { pack, sum } from '../base/lists.ts';
import type { RecordBatch } from '../record/arrow/apache.cjs';
import { decodeRows } from '../record/arrow/decode.ts';
import { encodeRows, withColumns } from '../record/arrow/encode.ts';
import { type Column, isNarrow, type Row } from '../record/fields.ts';
import type { Selection } from '../store/state/tables.ts';
import { DERIVED_FROM, derivedColumns } from './derived.ts';
import { stream } from './private.ts';
import { changedColumn, SUMS_COLUMN } from './record-sums.ts';

const BATCH_ROWS = 1024;
/** At the usual length, most of a narrow scan goes into the batches themselves. */
const NARROW_BATCH_ROWS = 65_536;

/** How much Lance may copy under the nulls of one batch, and in how many reads at a time. */
const COPIED_BYTES = 16 * MIB;
const inTurn = pLimit(2);

export interface OpenTable {
  readonly table: lancedb.Table;
  /** A table has the columns of the release that wrote it. */
  readonly stored: ReadonlySet<string>;
  /** Its files have passed their checksums, so its values need not. */
  readonly isChecked: boolean;
  /** The bytes that Lance may put under each null of a column. See constant-pages.ts. */
  copiedTexts(): Promise<ReadonlyMap<string, number>>;
}

export async function select(
  open: OpenTable,
  columns: readonly Column[],
  selection: Selection,
): Promise<RecordBatch[]> {
  const { table, stored } = open;
  const present = columns.filter((name) => stored.has(name));
  if (present.length === 0) present.push('position');
  const derived = derivedColumns(columns, stored);
  const wide = [...new Set([...present, ...(derived.length > 0 ? DERIVED_FROM : [])])].filter(
    (name) => !isNarrow(name),
  );
  const batchRows = wide.length > 0 ? BATCH_ROWS : NARROW_BATCH_ROWS;
  if (stored.has(SUMS_COLUMN) && !open.isChecked && derived.length === 0)
    return collect(
      checked(stream(queryOf(table, selection).select([...present, SUMS_COLUMN]), batchRows), [...stored]),
      columns,
    );

  const copied = wide.length > 0 ? await open.copiedTexts() : new Map<string, number>();
  const copiedBytes = sum(wide, (name) => copied.get(name) ?? 0);
  // `repeat` builds its column anew, with nothing under a null, before it leaves Lance.
  const expressions = new Map([
    ...present.map((name): [Column, string] => [name, copied.has(name) ? `repeat(\`${name}\`, 1)` : `\`${name}\``]),
    ...derived,
  ]);
  if (copiedBytes === 0)
    return collect(
      stream(queryOf(table, selection).select(derived.length > 0 ? expressions : present), batchRows),
      columns,
    );
  const rowsAtOnce = Math.min(BATCH_ROWS, Math.ceil(COPIED_BYTES / copiedBytes));
  return inTurn(() =>
    collect(joined(shortBatches(table, expressions, selection, rowsAtOnce), [...expressions.keys()]), columns),
  );
}

async function collect(found: AsyncIterable<RecordBatch>, columns: readonly Column[]): Promise<RecordBatch[]> {
  const batches: RecordBatch[] = [];
  for await (const batch of found) if (batch.numRows > 0) batches.push(withColumns(batch, columns));
  return batches;
}

async function* checked(batches: AsyncIterable<RecordBatch>, stored: readonly string[]): AsyncGenerator<RecordBatch> {
  for await (const batch of batches) {
    const changed = changedColumn(batch, stored);
    if (changed) throw new Error(`it is damaged: a value of its column ${changed} does not match its checksum`);
    yield batch;
  }
}

function queryOf(table: lancedb.Table, selection: Selection): lancedb.Query | lancedb.TakeQuery {
  if ('offsets' in selection) return table.takeOffsets([...selection.offsets]);
  return table.query().offset(selection.offset).limit(selection.count);
}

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
