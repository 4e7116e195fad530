import { join } from 'node:path';
import * as lancedb from '@lancedb/lancedb';
import { MIB } from '../base/limits.ts';
import { type RecordBatch, Table, tableToIPC } from '../record/arrow/apache.cjs';
import { appendTo, createTable } from './private.ts';
import { withSums } from './record-sums.ts';

/**
 * Lance's file version 2.1, which pylance 0.38.3 reads. In 2.2, the default, a column of one value and nulls reads
 * back with a copy of that value under every null.
 */
export const TABLE_FORMAT = {
  storageOptions: { new_table_data_storage_version: '2.1', new_table_enable_v2_manifest_paths: 'true' },
};

const TABLE = 'table';

/** Writes a table on the local disk, one data file for each slice. Answers its folder, which is in `directory`. */
export async function buildTable(
  directory: string,
  slices: AsyncIterable<RecordBatch[]> | Iterable<RecordBatch[]>,
): Promise<string> {
  const connection = await lancedb.connect(directory, { session: new lancedb.Session(BigInt(MIB), BigInt(MIB)) });
  let table: lancedb.Table | undefined;
  try {
    for await (const batches of slices) {
      if (table) await appendTo(table, fileOf(batches));
      else await createTable(connection, TABLE, fileOf(batches), TABLE_FORMAT.storageOptions);
      table ??= await connection.openTable(TABLE);
    }
    return join(directory, `${TABLE}.lance`);
  } finally {
    table?.close();
    connection.close();
  }
}

function fileOf(batches: RecordBatch[]): Buffer {
  const { buffer, byteOffset, length } = tableToIPC(new Table(batches.map(withSums)), 'file');
  return Buffer.from(buffer, byteOffset, length);
}
