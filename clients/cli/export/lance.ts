import { basename, dirname } from 'node:path';
import * as lancedb from '@lancedb/lancedb';
import { type RecordBatch, Table } from '../../../lib/record/arrow/apache.cjs';
import { encodeRows } from '../../../lib/record/arrow/encode.ts';
import { FIELD_NAMES } from '../../../lib/record/fields.ts';
import { recordRuns, type Source } from './source.ts';

/** Pages are a few MB. Gathering them makes fragments of a size that scans well. */
const FRAGMENT_BYTES = 64 * 1024 * 1024;

/** One table that stands alone, with payloads in its `binary_payload` column. `path` ends in `.lance`. */
export async function write(source: Source, path: string): Promise<void> {
  // pylance 0.38 cannot read the default, which is 2.2.
  const connection = await lancedb.connect(dirname(path), { storageOptions: { newTableDataStorageVersion: '2.1' } });
  const table = await connection.createEmptyTable(basename(path, '.lance'), encodeRows([], FIELD_NAMES).schema);
  const batches: RecordBatch[] = [];
  for await (const run of recordRuns(source)) {
    batches.push(encodeRows(run, FIELD_NAMES));
    const bytes = batches.reduce((total, { data }) => total + data.byteLength, 0);
    if (bytes >= FRAGMENT_BYTES) await table.add(new Table(batches.splice(0)));
  }
  if (batches.length > 0) await table.add(new Table(batches));
  table.close();
}
