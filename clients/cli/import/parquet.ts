import {
  type AsyncBuffer,
  asyncBufferFromFile,
  parquetMetadataAsync,
  parquetSchema,
  type RowGroup,
  type SchemaTree,
} from 'hyparquet';
import { assembleColumn } from 'hyparquet/src/assemble.js';
import { DEFAULT_PARSERS } from 'hyparquet/src/convert.js';
import { getTreePath, isFlatColumn } from 'hyparquet/src/schema.js';
import { messageOf } from '../../../lib/base/errors.ts';
import { sum } from '../../../lib/base/lists.ts';
import type { Json } from '../../../lib/record/json/values.ts';
import type { Entry } from './format.ts';
import { checkRow, FILE_LIMITS, FILE_TOO_LONG, MAX_ROW_BYTES, ROW_TOO_LONG } from './limits.ts';
import { Leaf, type Load } from './parquet-leaf.ts';

/** A row at a time. */
export async function* parquetRows(path: string): AsyncGenerator<Entry> {
  const file = await asyncBufferFromFile(path);
  const metadata = await parquetMetadataAsync(file);
  if (sum(metadata.row_groups, ({ num_rows }) => Number(num_rows)) > FILE_LIMITS.rollouts)
    return yield { place: '', problem: FILE_TOO_LONG };
  const schema = parquetSchema(metadata);
  // pandas may save its index, which is no part of a row.
  const columns = schema.children.filter(({ element }) => !/^__index_level_\d+__$/.test(element.name));
  const floatColumns = columns.flatMap(({ element: { type, name } }) =>
    type === 'DOUBLE' || type === 'FLOAT' ? name : [],
  );
  let number = 1;
  try {
    for (const group of metadata.row_groups)
      for await (const row of rowsOf(file, group, schema, columns)) {
        yield { place: `: row ${number}`, row: { value: toJson(row), floatColumns } };
        number++;
      }
  } catch (error) {
    yield { place: `: row ${number}`, problem: `${messageOf(error)}; no later row was read` };
  }
}

async function* rowsOf(
  file: AsyncBuffer,
  group: RowGroup,
  schema: SchemaTree,
  columns: readonly SchemaTree[],
): AsyncGenerator<object> {
  const load: Load = { open: { bytes: 0, values: 0 }, row: { values: 0, parts: 0 } };
  const leavesByColumn = new Map(columns.map(({ element }) => [element.name, [] as Leaf[]]));
  for (const { meta_data, file_path } of group.columns) {
    if (!meta_data || file_path) throw new Error('a column is encrypted, or lies in another file');
    const path = meta_data.path_in_schema;
    leavesByColumn.get(path[0] as string)?.push(new Leaf(file, meta_data, getTreePath(schema, path), load));
  }
  for (let left = Number(group.num_rows); left > 0; left--) {
    load.row = { values: 0, parts: 0 };
    const cells: [string, unknown][] = [];
    for (const column of columns) {
      const { name } = column.element;
      cells.push([name, await nextCell(schema, column, leavesByColumn.get(name) as Leaf[])]);
    }
    yield Object.fromEntries(cells);
  }
}

async function nextCell(schema: SchemaTree, column: SchemaTree, leaves: readonly Leaf[]): Promise<unknown> {
  if (isFlatColumn([schema, column])) return (await leaves[0]?.nextRow())?.[0]?.data[0];
  const entries: Parameters<typeof assembleColumn>[1] = new Map();
  for (const leaf of leaves) {
    const pieces = await leaf.nextRow();
    entries.set(leaf.path, {
      skipped: 0,
      data: pieces.map(({ data }) => data),
      definitionLevels: Buffer.concat(pieces.map(({ definitionLevels }) => definitionLevels)),
      repetitionLevels: Buffer.concat(pieces.map(({ repetitionLevels }) => repetitionLevels)),
    });
  }
  return assembleColumn(column, entries, DEFAULT_PARSERS, 0, 1)[0];
}

/** It counts the text, since a dictionary lets a row repeat a long one at no cost. */
function toJson(row: object): Json {
  let length = 0;
  const spend = (more: number): void => {
    length += more;
    if (length > MAX_ROW_BYTES) throw new Error(ROW_TOO_LONG);
  };
  const convert = (value: unknown, depth: number): Json => {
    if (typeof value === 'string') spend(value.length);
    if (typeof value !== 'object' || value === null) return (value ?? null) as Json;
    if (value instanceof Date) return value.toJSON();
    if (value instanceof Uint8Array) return convert(Buffer.from(value).toString('base64'), depth);
    checkRow({ depth });
    if (Symbol.iterator in value) return Array.from(value as Iterable<unknown>, (item) => convert(item, depth + 1));
    const entries = Object.entries(value);
    checkRow({ width: entries.length });
    spend(sum(entries, ([key]) => key.length));
    return Object.fromEntries(entries.map(([key, member]) => [key, convert(member, depth + 1)]));
  };
  return convert(row, 1);
}
