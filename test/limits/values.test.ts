import fc from 'fast-check';
import { expect, test } from 'vitest';
import { type LIMITS, MIB } from '../../lib/base/limits.ts';
import { ARROW_TYPE } from '../../lib/http/replies.ts';
import { tableFromIPC } from '../../lib/record/arrow/apache.cjs';
import { parseArrowBatch } from '../../lib/record/arrow/batch.ts';
import { batchOf, encodeColumn, encodeRows, toIpcStream } from '../../lib/record/arrow/encode.ts';
import { checkBatch } from '../../lib/record/check.ts';
import type { Column, Row } from '../../lib/record/fields.ts';
import { parseNdjsonBatch } from '../../lib/record/json/batch.ts';
import { outlineOf } from '../../lib/record/json/outline.ts';
import { recordJson } from '../../lib/record/json/output.ts';
import { oversizedField } from '../../lib/record/json/size.ts';
import { parseRecords } from '../../lib/record/plain-input.ts';
import type { StoreApi } from '../support/api.ts';
import { SEED } from '../support/arbitrary-records.ts';
import { folderBackend } from '../support/backends.ts';
import { spawnServer } from '../support/processes.ts';
import { range } from '../support/records.ts';
import { expectRefusal } from '../support/refusal.ts';
import { serve } from '../support/serve.ts';
import { longTest } from '../support/size.ts';
import { heapOf, repeated, withLimit } from './capped.ts';

const NULS = '\0'.repeat(45 * MIB);
const HEAD = '{"id":"a","rollout_id":"r",';

const arrowOf = (row: Row) => toIpcStream([encodeRows([row], Object.keys(row) as Column[])]);
const gzipped = (body: Buffer<ArrayBuffer>) => ({ body, headers: { 'content-type': 'application/gzip' } });

async function upload(store: StoreApi, body: Uint8Array) {
  const { url, upload_id } = await store.require<Record<string, string>>(201, 'POST', '/uploads');
  await fetch(url as string, { method: 'PUT', body: Buffer.from(body) });
  return store.send('POST', '/records', {
    query: { upload: upload_id, flush: true },
    headers: { 'content-type': ARROW_TYPE },
  });
}

/** A capped server, whose store took these rows while the limit did not hold. */
async function storedBefore(limit: keyof typeof LIMITS, rows: Row[]) {
  const env = folderBackend.newEnv();
  const { api, close } = await serve(env);
  const store = await api.createStore();
  await withLimit(limit, Number.POSITIVE_INFINITY, async () => {
    for (const row of rows) expect((await upload(store, arrowOf(row))).status).toBe(201);
  });
  await close();
  return (await spawnServer({ ...env, ...heapOf(192) })).api.store();
}

test('a small body of too many values is refused, and the server lives', async () => {
  const store = await (await spawnServer({ ...folderBackend.newEnv(), ...heapOf(192) })).api.createStore();
  const add = (body: Buffer<ArrayBuffer>) => store.send('POST', '/records', gzipped(body));
  const metadata = await add(repeated(`${HEAD}"metadata":[`, '{},', 40, '{}]}'));
  expectRefusal(metadata, 'INVALID_REQUEST', 'records[0].metadata: holds more than 4000000 values');
  const relationships = await add(repeated(`${HEAD}"relationships":[`, '{"target_id":"b","relation":"c"},', 3.5, ']}'));
  expectRefusal(relationships, 'TOO_LARGE', 'more than 500000 relationships in one add');
  const tokenizer = repeated('{"model":{"vocab":{"a":0}},"x":[', '{},', 21, '{}]}');
  expectRefusal(await store.send('POST', '/tokenizer', gzipped(tokenizer)), 'TOO_LARGE', 'more than 4000000 values');
  const nuls = await upload(store, arrowOf({ id: 'a', rollout_id: 'r', content: NULS }));
  expectRefusal(nuls, 'INVALID_REQUEST', 'records[0].content: makes the record over 255 MiB as JSON');
  expect(await store.counts()).toEqual([0, 0, 0]);
});

test("an add's values are counted over its records, in every form", async () => {
  const row = {
    id: 'a',
    rollout_id: 'r',
    metadata: '[1,{"a":[]}]',
    relationships: [{ target_id: 'b', relation: 'c' }],
  };
  const json = (count: number) => () => parseNdjsonBatch(Buffer.from(`${recordJson(row)}\n`.repeat(count)));
  const arrow = (count: number) => () =>
    parseArrowBatch(toIpcStream([encodeRows(Array(count).fill(row), Object.keys(row) as Column[])]));
  for (const [limit, value, things] of [
    ['metadataValuesInAdd', 8, 'values in metadata'],
    ['relationships', 2, 'relationships'],
  ] as const)
    await withLimit(limit, value, () => {
      for (const parse of [json, arrow]) {
        expect(parse(2)()).toHaveLength(2);
        expect(parse(3)).toThrow(`more than ${value} ${things} in one add`);
      }
    });
  await withLimit('relationships', 2, () => {
    expect(() => checkBatch(parseRecords([row, row, row]))).toThrow('more than 2 relationships');
  });
});

test('escapes count towards what an Arrow body may decode to', async () => {
  const body = (text: string) =>
    toIpcStream([
      batchOf(1, [
        ['id', encodeColumn('text', ['a'])],
        ['rollout_id', encodeColumn('text', ['r'])],
        ['relationships', encodeColumn('relationships', [[{ target_id: 'b', relation: text }]])],
      ]),
    ]);
  await withLimit('decodedBytes', 4000, () => {
    expect(parseArrowBatch(body('x'.repeat(1000)))).toHaveLength(1);
    expect(() => parseArrowBatch(body('\0'.repeat(1000)))).toThrow('once decoded');
  });
});

longTest('a stored record that no JSON reply can hold is named, and reads as Arrow', async () => {
  const store = await storedBefore('recordJsonBytes', [
    { id: 'small', rollout_id: 'r' },
    { id: 'huge', rollout_id: 'r', content: NULS },
  ]);
  for (const path of ['/records', '/records/huge', '/groups?size=1&incomplete=true'])
    expectRefusal(
      await store.send('GET', path),
      'TOO_LARGE',
      'record "huge" at position 1',
      'Arrow',
      'without content',
    );
  expect(await store.ids({ columns: 'role' })).toEqual(['small', 'huge']);
  const reply = await fetch(`${store.baseUrl}/records`, { headers: { accept: ARROW_TYPE } });
  const table = tableFromIPC(new Uint8Array(await reply.arrayBuffer()));
  expect(table.getChild('content')?.get(1) === NULS).toBe(true);
});

longTest('stored metadata of millions of values is filtered and searched without being built', async () => {
  const many = `[${'{},'.repeat(6_000_000)}"needle"]`;
  const calls = JSON.stringify([{ function: { name: 'f', arguments: many } }]);
  const store = await storedBefore('metadataValues', [
    { id: 'calls', rollout_id: 'r', metadata: `{"tool_calls":${many},"env":{"name":"x"}}` },
    { id: 'arguments', rollout_id: 'r', metadata: `{"tool_calls":${calls}}` },
  ]);
  const ids = (filters: object) => store.ids({ filters, columns: 'role' });
  expect(await ids({ 'metadata.env.name': 'x', 'metadata.tool_calls': { is_null: false } })).toEqual(['calls']);
  expect(await ids({ text: { contains: 'needle' } })).toEqual(['calls', 'arguments']);
});

test.each<Row>([
  { content: '\0\n"é😀x'.repeat(1000) },
  { output_tokens: Int32Array.from(range(3000), (at) => (at % 2 ? -(2 ** 31) : 10 ** (at % 10))) },
  { loss_mask: new Int8Array(3000).fill(-128) },
  {
    advantages: Float32Array.from(
      range(3000),
      (at) => [-1e20, 0.1, 0.1, -0, 0, Number.NaN, -1.2345678e-6][at % 7] ?? 0,
    ),
  },
  { metadata: JSON.stringify('€'.repeat(3000)) },
])('the size of a record as JSON is known without spelling it: %#', (row) => {
  const bytes = Buffer.byteLength(recordJson(row));
  expect([oversizedField(row, bytes - 1), oversizedField(row, bytes + 64)]).toEqual([Object.keys(row)[0], undefined]);
});

test("an outline counts a value's parts, and ends where the value does", () => {
  const all = (value: unknown): unknown[] => [
    value,
    ...(value instanceof Object ? Object.values(value).flatMap(all) : []),
  ];
  const depthOf = (value: unknown): number =>
    value instanceof Object ? 1 + Math.max(0, ...Object.values(value).map(depthOf)) : 0;
  const holds = (value: unknown, indent: number) => {
    const text = Buffer.from(JSON.stringify(value, null, indent));
    const values = all(JSON.parse(text.toString()));
    const holders = values.filter((one) => one instanceof Object);
    const widths = holders.map((one) => (Array.isArray(one) ? 0 : Object.keys(one).length));
    expect(outlineOf(Buffer.concat([Buffer.from('['), text, Buffer.from(',1]')]), 1)).toEqual({
      end: 1 + text.length,
      values: values.length,
      parts: widths.reduce((total, width) => total + width, holders.length),
      depth: depthOf(values[0]),
      width: Math.max(0, ...widths),
    });
  };
  fc.assert(fc.property(fc.jsonValue(), fc.nat(1), holds), { seed: SEED, numRuns: 300 });
});
