import * as lancedb from '@lancedb/lancedb';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { MIB } from '../../lib/base/limits.ts';
import { sum } from '../../lib/base/lists.ts';
import type { Manifest, TableEntry } from '../../lib/format/manifest.ts';
import { copiedTexts } from '../../lib/lance/constant-pages.ts';
import { LanceTables } from '../../lib/lance/lance-tables.ts';
import { type RecordBatch, Table } from '../../lib/record/arrow/apache.cjs';
import { parseArrowBatch } from '../../lib/record/arrow/batch.ts';
import { decodeRows } from '../../lib/record/arrow/decode.ts';
import { batchOf, encodeColumn, encodeRows, toIpcStream } from '../../lib/record/arrow/encode.ts';
import { completeRecord } from '../../lib/record/complete.ts';
import { type Column, type RowWith, STORED_COLUMNS } from '../../lib/record/fields.ts';
import { parseNdjsonBatch } from '../../lib/record/json/batch.ts';
import { recordJson } from '../../lib/record/json/output.ts';
import { parseRecords } from '../../lib/record/plain-input.ts';
import { dueBaseMerges, dueGenerationMerge, sizeOf } from '../../lib/store/pending/merge-plan.ts';
import { BOUNDS } from '../../lib/store/state/runtime.ts';
import type { Selection } from '../../lib/store/state/tables.ts';
import { SEED } from '../support/arbitrary-records.ts';
import { folderBackend, newFolder, openObjects } from '../support/backends.ts';
import { range } from '../support/records.ts';
import { longTest, sized } from '../support/size.ts';

type Stored = RowWith<'id' | 'position'>;

const bytesOf = (batches: RecordBatch[]) => sum(batches, ({ data }) => data.byteLength);

describe('one long text among nulls', () => {
  const PATH = 'base/table.lance';
  const LONG = 'x'.repeat(100_000);
  const FIRST_COLUMNS = STORED_COLUMNS.filter((name) => !['group_id', 'metrics', 'add_end'].includes(name));
  // The first data file is harmless. `metadata` lies past the columns that have several leaves.
  const rows = range(900).map(
    (position): Stored => ({
      id: `id-${position}`,
      position,
      output_tokens: Int32Array.of(position),
      ...(position < 2 && { exclude_reason: `short ${position}` }),
      ...(position === 600 && { exclude_reason: LONG, metadata: `"${LONG}${LONG}"` }),
      ...(position >= 890 && { rationale: LONG }),
    }),
  );
  const slices = (columns: Column[]) => [rows.slice(0, 100), rows.slice(100)].map((run) => [encodeRows(run, columns)]);

  function open() {
    const objects = openObjects(folderBackend.newEnv());
    return { objects, tables: new LanceTables({ objects, scratch: newFolder() }) };
  }

  async function asFirstReleased() {
    const { objects, tables } = open();
    const [first, second] = slices(FIRST_COLUMNS).map((batches) => new Table(batches)) as [Table, Table];
    const connection = await lancedb.connect(objects.uri('base'));
    const table = await connection.createTable('table', first, {
      storageOptions: { newTableDataStorageVersion: '2.2' },
    });
    await table.add(second);
    await table.createIndex('id', { config: lancedb.Index.btree() });
    return { objects, tables, table };
  }

  async function asWrittenNow() {
    const { tables } = open();
    await tables.write(PATH, slices(STORED_COLUMNS));
    return { tables };
  }

  test.for([
    ['the first release wrote', asFirstReleased],
    ['is written now', asWrittenNow],
  ] as const)('reads back at its own size from a table that %s', async ([, make]) => {
    const { tables } = await make();
    const odd = rows.filter((row) => row.position % 2 === 1);
    const reads: [Selection, Stored[]][] = [
      [{ offset: 0, count: 900 }, rows],
      [{ offset: 590, count: 20 }, rows.slice(590, 610)],
      [{ offsets: odd.map((row) => row.position) }, odd],
    ];
    for (const [selection, expected] of reads) {
      const batches = await tables.read(PATH, STORED_COLUMNS, selection);
      expect(decodeRows<Stored>(batches).sort((a, b) => a.position - b.position)).toEqual(expected);
      expect(bytesOf(batches)).toBeLessThan(2 * MIB);
    }
  });

  test('is found in the list of pages, with its length', async () => {
    const { objects, table } = await asFirstReleased();
    const copied = await copiedTexts(objects, PATH, (await table.schema()).fields);
    expect([...copied].map(([name, bytes]) => [name, Math.round(bytes / LONG.length)])).toEqual([
      ['rationale', 1],
      ['exclude_reason', 1],
      ['metadata', 2],
    ]);
  });
});

describe('a list of floats with nulls', () => {
  // As the first release gives them. A retry across an upgrade is a duplicate only while these stay.
  test.for([
    [1, '2d899e74cacdad9e4fc985ff1448978e'],
    [3, 'ba34ca8e97734d7e8f53bcc8e24f063d'],
    [65_537, 'b00f8864c95a4c8f85370d4416ad69e9'],
    ...sized(
      [],
      [[65_536, 'f50813506076917e2a75a79659da96ba'] as const, [140_000, '72b857456b02b9c333e28f8e1221e7d0'] as const],
    ),
  ] as const)('of %i items keeps its fingerprint', ([length, fingerprint]) => {
    const sent = parseRecords([
      {
        id: 'é',
        rollout_id: 'r',
        content: 'c',
        output_tokens: [1],
        output_logprobs: range(length).map((at) => [null, -0, 0.1, Number.NaN, -Infinity, 1e-30, at][at % 7] ?? null),
        ref_logprobs: [0.5],
        reward: 1,
        relationships: range(length - 1).map((at) => ({
          target_id: `🙂${at}`,
          relation: '"',
          weight: at % 2 ? -0 : undefined,
        })),
        metadata: { a: 1 },
      },
    ]);
    expect(sent.map((record) => completeRecord(record, 0).fingerprint)).toEqual([fingerprint]);
  });

  test('takes four bytes an item, however it came', () => {
    const lists = [[1, 2, 3], [4, null], range(70_000).map((at) => (at === 66_000 ? null : at))];
    const sent = parseRecords(lists.map((advantages) => ({ id: 'a', rollout_id: 'r', advantages })));
    const batch = encodeRows(sent, ['id', 'rollout_id', 'advantages']);
    for (const rows of [sent, decodeRows([batch]), parseArrowBatch(toIpcStream([batch]))]) {
      expect(rows.map((row) => row.advantages?.byteLength)).toEqual([12, 8, 280_000]);
      expect(rows.map((row) => JSON.stringify(JSON.parse(recordJson(row)).advantages))).toEqual(
        lists.map((list) => JSON.stringify(list)),
      );
    }
  });
});

longTest(
  'an add of too many metrics is refused while it is read',
  () => {
    const metrics = JSON.stringify(Object.fromEntries(range(256).map((nth) => [nth, 0])));
    const body = Buffer.from(`{"id":1,"rollout_id":1,"metrics":${metrics}}\n`.repeat(15_626));
    expect(() => parseNdjsonBatch(body)).toThrow('more than 4000000 metric values in one add; split the batch');
    const column = (text: string) => encodeColumn('text', Array(15_626).fill(text));
    const batch = batchOf(15_626, [
      ['id', column('a')],
      ['rollout_id', column('r')],
      ['metrics', column(metrics)],
    ]);
    expect(() => parseArrowBatch(toIpcStream([batch]))).toThrow('once decoded; split the batch');
  },
  120_000,
);

test('a record that fills a slice is not copied on its way into a table', () => {
  const output_tokens = new Int32Array(1000);
  const [row] = decodeRows([encodeRows([{ output_tokens }], ['output_tokens'])]);
  expect(row?.output_tokens?.buffer).toBe(output_tokens.buffer);
});

test('a merge is of neighbours, and over its budget only when it is of one generation', () => {
  const sizes = fc.array(fc.oneof(fc.integer({ min: 1, max: 300 }), fc.integer({ min: 1, max: 4096 })), {
    maxLength: 40,
    size: 'max',
  });
  const holds = (base: number[], generations: number[], budgetMib: number) => {
    const entry = (kind: string) => (mib: number) =>
      ({ path: `${kind}/s/1-0.lance`, first: 0, slices: [[1, mib * MIB]] }) as TableEntry;
    const tables = [...base.map(entry('base')), ...generations.map(entry('generations'))];
    const [manifest, budget] = [{ tables } as Manifest, budgetMib * MIB];
    const run = dueGenerationMerge(manifest, Infinity, budget) ?? [];
    expect(run.includes(tables[base.length] as TableEntry)).toBe(generations.length > 0);
    for (const planned of [run, ...dueBaseMerges(manifest, { ...BOUNDS, mergeBytes: budget })]) {
      expect(planned.every((table, nth) => table === tables[tables.indexOf(planned[0] as TableEntry) + nth])).toBe(
        true,
      );
      if (planned !== run || run.length > 1) expect(sum(planned, sizeOf)).toBeLessThanOrEqual(budget);
    }
  };
  fc.assert(fc.property(sizes, sizes, fc.integer({ min: 0, max: 4096 }), holds), {
    seed: SEED,
    numRuns: sized(300, 5000),
    examples: [[[1000], Array(32).fill(128), 4096]],
  });
});
