// The only use of LanceDB's private members. test/storage/lance-private.test.ts fails if a release of it moves them.

import type * as lancedb from '@lancedb/lancedb';
import type { RecordBatch } from '../record/arrow/apache.cjs';

/** What lies under LanceDB's classes. They copy a slice once more on its way there, and one record can be 256 MiB. */
interface Native {
  readonly inner: {
    createTable(name: string, file: Buffer, mode: 'create', namespace: [], options: object): Promise<{ close(): void }>;
    add(file: Buffer, mode: 'append'): Promise<unknown>;
  };
}

/** `file` is in Arrow's file format. */
export async function createTable(
  connection: lancedb.Connection,
  name: string,
  file: Buffer,
  options: object,
): Promise<void> {
  (await (connection as unknown as Native).inner.createTable(name, file, 'create', [], options)).close();
}

export async function appendTo(table: lancedb.Table, file: Buffer): Promise<void> {
  await (table as unknown as Native).inner.add(file, 'append');
}

/** LanceDB's public ways to set the length of batches all collect them first. */
interface Streamed {
  execute(options: lancedb.QueryExecutionOptions): AsyncIterable<RecordBatch>;
}

export const stream = (query: lancedb.Query | lancedb.TakeQuery, maxBatchLength: number): AsyncIterable<RecordBatch> =>
  (query as unknown as Streamed).execute({ maxBatchLength });
