import { invalid, messageOf, RolloutStoreError } from '../../base/errors.ts';
import { BadValue, naming, under } from '../bad-value.ts';
import { checkRecord } from '../check.ts';
import {
  FIELDS,
  type FieldName,
  isFieldName,
  type Kind,
  type Row,
  type SentRecord,
  setField,
  unknownField,
  type Values,
} from '../fields.ts';
import { JSON_READERS } from '../json/record.ts';
import { JsonScanner } from '../json/scanner.ts';
import { isListKind } from '../numbers.ts';
import * as arrow from './apache.cjs';
import {
  Budget,
  bytesOf,
  type Cell,
  cellAt,
  ITEM_BYTES,
  isBinary,
  isList,
  isText,
  jsonOf,
  metricsJsonOf,
  textOf,
} from './cells.ts';
import { checkFraming } from './framing.ts';
import { readNumbers } from './lists.ts';

/** Reads an Arrow IPC stream whose columns are named as the fields, in the types that pyarrow infers or in our own. */
export function parseArrowBatch(body: Uint8Array): SentRecord[] {
  const records: SentRecord[] = [];
  const budget = new Budget();
  try {
    naming('body', () => checkFraming(Buffer.from(body.buffer, body.byteOffset, body.byteLength)));
    for (const batch of arrow.RecordBatchReader.from(body)) {
      const names = naming('body', () => columnNames(batch.schema));
      for (let index = 0; index < batch.numRows; index++) {
        records.push(naming(records.length, () => checkRecord(readRow(batch, names, index, budget))));
      }
    }
  } catch (error) {
    throw error instanceof RolloutStoreError
      ? error
      : invalid(`body: not a valid Arrow IPC stream (${messageOf(error).slice(0, 200)})`);
  }
  return records;
}

function columnNames({ fields }: arrow.Schema): FieldName[] {
  return fields.map(({ name }, index) => {
    if (!isFieldName(name)) throw new BadValue(unknownField(name, 'put it under "metadata"'));
    if (fields.findIndex((field) => field.name === name) < index)
      throw new BadValue(`the column ${name} is given twice; keep one`);
    return name;
  });
}

function readRow(batch: arrow.RecordBatch, names: readonly FieldName[], index: number, budget: Budget): Row {
  const row: Row = {};
  names.forEach((name, column) => {
    try {
      const cell = name === 'position' ? undefined : cellAt(batch.data.children[column] as arrow.Data, index);
      const value = cell && readValue(cell, name, budget);
      if (value !== undefined) setField(row, name, value);
    } catch (error) {
      throw under(`.${name}`, error);
    }
  });
  return row;
}

function readValue(cell: Cell, name: FieldName, budget: Budget): Values[Kind] | undefined {
  const field = FIELDS[name];
  const { kind } = field;
  if (kind === 'text' && isText(cell)) return textOf(cell, budget);
  if (kind === 'bytes' && isBinary(cell)) return bytesOf(cell, budget);
  const numbers = isListKind(kind) && isList(cell) ? readNumbers(cell, kind, budget) : undefined;
  if (numbers) return numbers;
  // A text column of metadata holds JSON, as it does in replies, and so may one of metrics.
  const isJsonText = (kind === 'json' || kind === 'metrics') && isText(cell);
  const spell = kind === 'metrics' ? metricsJsonOf : jsonOf;
  const scanner = new JsonScanner(isJsonText ? bytesOf(cell, budget) : Buffer.from(spell(cell, budget)), budget.counts);
  const value = scanner.takeNull() ? undefined : JSON_READERS[kind](scanner, field);
  scanner.finish();
  if (isJsonText && value instanceof Map) budget.spend(value.size * ITEM_BYTES);
  return value;
}
