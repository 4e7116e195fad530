import { join } from 'node:path';
import * as lancedb from '@lancedb/lancedb';
import { MIB } from '../base/limits.ts';
import { type RecordBatch, Table, tableToIPC } from '../record/arrow/apache.cjs';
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
      await append(connection, table, batches);
      table ??= await connection.openTable(TABLE);
    }
    return join(directory, `${TABLE}.lance`);
  } finally {
    table?.close();
    connection.close();
  }
}

/** What lies under LanceDB's classes. They copy a slice once more on its way there, and one record can be 256 MiB. */
interface Native {
  readonly inner: {
    createTable(name: string, file: Buffer, mode: 'create', namespace: [], options: object): Promise<{ close(): void }>;
    add(file: Buffer, mode: 'append'): Promise<unknown>;
  };
}

async function append(
  connection: lancedb.Connection,
  table: lancedb.Table | undefined,
  batches: RecordBatch[],
): Promise<void> {
  const { buffer, byteOffset, length } = tableToIPC(new Table(batches.map(withSums)), 'file');
  const file = Buffer.from(buffer, byteOffset, length);
  const { inner } = (table ?? connection) as unknown as Native;
  if (table) await inner.add(file, 'append');
  else (await inner.createTable(TABLE, file, 'create', [], TABLE_FORMAT.storageOptions)).close();
}
