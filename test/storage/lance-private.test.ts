import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as lancedb from '@lancedb/lancedb';
import { expect, onTestFinished, test } from 'vitest';
import { appendTo, createTable, stream } from '../../lib/lance/private.ts';
import { Table, tableToIPC } from '../../lib/record/arrow/apache.cjs';
import { encodeRows } from '../../lib/record/arrow/encode.ts';

test("LanceDB's private members still create, append and stream in short batches", async () => {
  const folder = await mkdtemp(join(tmpdir(), 'lance-private-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  const rows = encodeRows([{ id: 'a' }, { id: 'b' }, { id: 'c' }], ['id']);
  const file = Buffer.from(tableToIPC(new Table([rows]), 'file'));
  const connection = await lancedb.connect(folder);
  await createTable(connection, 'table', file, {});
  const table = await connection.openTable('table');
  await appendTo(table, file);

  const lengths = [];
  for await (const batch of stream(table.query(), 2)) lengths.push(batch.numRows);
  expect(lengths.reduce((a, b) => a + b)).toBe(6);
  expect(Math.max(...lengths)).toBe(2);
});
