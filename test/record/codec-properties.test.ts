import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { BATCH_PARSERS, parseBatch } from '../../lib/http/batch.ts';
import { type RecordInput, RolloutStore } from '../../lib/index.ts';
import * as arrow from '../../lib/record/arrow/apache.cjs';
import { decodeRows } from '../../lib/record/arrow/decode.ts';
import { encodeRows, toIpcStream } from '../../lib/record/arrow/encode.ts';
import { FIELDS, PUBLIC_COLUMNS } from '../../lib/record/fields.ts';
import { parseNdjsonBatch } from '../../lib/record/json/batch.ts';
import { recordJson } from '../../lib/record/json/output.ts';
import { shortestFloat32 } from '../../lib/record/numbers.ts';
import { inputJson } from '../../lib/record/plain.ts';
import { parseRecords } from '../../lib/record/plain-input.ts';
import { anyBatch, SEED } from '../support/arbitrary-records.ts';
import { newFolder } from '../support/backends.ts';
import { asRead } from '../support/records.ts';
import { sized } from '../support/size.ts';

/** Reads print 0.1 for the float32 nearest to it, so compare as float32. */
function asFloat32(record: object): object {
  const round = (list: (number | null)[]) => list.map((item) => (item === null ? null : Math.fround(item)));
  const isFloatList = (name: string) => FIELDS[name as keyof typeof FIELDS].kind === 'float32_list';
  return Object.fromEntries(
    Object.entries(record).map(([name, value]) => [name, isFloatList(name) ? round(value) : value]),
  );
}

const parse = (batch: RecordInput[]) => parseNdjsonBatch(Buffer.from(batch.map(inputJson).join('\n')));

test('any valid record survives JSON in, Arrow, and JSON out', () => {
  const survives = (batch: RecordInput[]) => {
    const stored = decodeRows(arrow.tableFromIPC(toIpcStream([encodeRows(parse(batch), PUBLIC_COLUMNS)])).batches);
    expect(parseRecords(batch)).toEqual(parse(batch));
    const reply = stored.map(recordJson);
    for (const text of reply) JSON.parse(text);
    expect(
      parseNdjsonBatch(Buffer.from(reply.join('\n')))
        .map(asRead)
        .map(asFloat32),
    ).toEqual(batch);
  };
  fc.assert(fc.property(anyBatch, survives), { seed: SEED, numRuns: sized(25, 80) });
});

test('any valid record survives a seal and a merge on Lance', async () => {
  const store = await RolloutStore.open({ name: 'run', uri: newFolder(), env: {} });
  onTestFinished(() => store.close());
  const sent: RecordInput[] = [];
  const expectStored = async (from: number) => {
    const { records } = await store.list({ from });
    const asSent = records.map((stored, at) =>
      Object.fromEntries(Object.keys(sent[from + at] ?? {}).map((name) => [name, stored[name as 'id']])),
    );
    expect(asSent.map(asFloat32)).toEqual(sent.slice(from));
  };
  for (const batch of fc.sample(anyBatch, { seed: SEED, numRuns: sized(5, 15) })) {
    const from = sent.length;
    sent.push(...batch.map((record) => ({ ...record, id: `${from}:${record.id}` })));
    await store.add(sent.slice(from), { flush: true });
    await expectStored(from);
  }
  await store.cleanup();
  await expectStored(0);
});

test('a decimal becomes the float32 that Math.fround gives', () => {
  const decimal = fc.oneof(
    fc.double({ min: -1e9, max: 1e9, noNaN: true }),
    // Right between two float32 values, where a careless sum rounds the wrong way.
    fc
      .integer({ min: 2 ** 23, max: 2 ** 24 })
      .chain((steps) => fc.integer({ min: 0, max: 30 }).map((shift) => (steps + 0.5) / 2 ** shift)),
  );
  const matches = (values: number[]) => {
    const [record] = parse([{ id: 'a', rollout_id: 'r', advantages: values }]);
    expect(record?.advantages).toEqual(Float32Array.from(values));
  };
  fc.assert(fc.property(fc.array(decimal, { minLength: 50, maxLength: 50 }), matches), {
    seed: SEED,
    numRuns: sized(25, 80),
  });
});

test('a float32 prints with the fewest digits that read back equal', () => {
  const isShortest = (value: number) => {
    let digits = 1;
    while (Math.fround(Number(value.toPrecision(digits))) !== value) digits++;
    const printed = shortestFloat32(value);
    return Math.fround(printed) === value && Number(printed.toPrecision(digits)) === printed;
  };
  const float = fc.oneof(
    fc.float({ noNaN: true, noDefaultInfinity: true }),
    fc.integer().map((n) => Math.fround(n / 1e8)),
  );
  fc.assert(fc.property(float, isShortest), { seed: SEED, numRuns: sized(2500, 20_000) });
});

/** A valid body of each media type. */
const BODIES: Record<string, (batch: RecordInput[]) => Uint8Array> = {
  'application/json': (batch) => Buffer.from(`{"records":[${batch.map(inputJson)}]}`),
  'application/x-ndjson': (batch) => Buffer.from(batch.map(inputJson).join('\n')),
  'application/vnd.apache.arrow.stream': (batch) => toIpcStream([encodeRows(parse(batch), PUBLIC_COLUMNS)]),
  'multipart/form-data': (batch) => {
    const part = (name: string, body: string) =>
      `--edge\r\nContent-Disposition: form-data; name="${name}"\r\n\r\n${body}\r\n`;
    return Buffer.from(
      `${part('metadata', `{"records":[${batch.map(inputJson)}]}`)}${part('0', 'payload')}--edge--\r\n`,
    );
  },
  'application/gzip': (batch) => gzipSync(batch.map(inputJson).join('\n')),
};

test.each(Object.keys(BATCH_PARSERS))('any bytes sent as %s give records or a 400, never a 500', async (type) => {
  const edit = fc.tuple(
    fc.nat(1_000_000),
    fc.nat(3),
    fc.oneof(
      fc.uint8Array({ maxLength: 3 }),
      fc.constantFrom(...'[]{},:"\\-.0eN').map((text) => Buffer.from(text)),
    ),
  );
  const broken = fc
    .tuple(anyBatch, fc.array(edit, { maxLength: 3 }), fc.boolean())
    .map(([batch, edits, keepsLength]) => {
      let body = Buffer.from(BODIES[type]?.(batch.slice(0, 2)) as Uint8Array);
      for (const [where, removed, added] of edits) {
        const at = where % body.length;
        body = Buffer.concat([body.subarray(0, at), added, body.subarray(at + (keepsLength ? added.length : removed))]);
      }
      return body;
    });
  const outcomes = new Set<string>();
  const isHandled = async (body: Uint8Array) => {
    const headers = new Headers({ 'content-type': `${type}; boundary=edge` });
    const outcome = await parseBatch(headers, body).then(
      (records) => {
        // What is accepted must also store, and read back as standard JSON.
        for (const row of decodeRows([encodeRows(records, PUBLIC_COLUMNS)])) JSON.parse(recordJson(row));
        return 'records';
      },
      (error) => (error.code === 'INVALID_REQUEST' || error.code === 'TOO_LARGE' ? 'refused' : Promise.reject(error)),
    );
    outcomes.add(outcome);
  };
  await fc.assert(
    fc.asyncProperty(fc.oneof({ arbitrary: fc.uint8Array(), weight: 1 }, { arbitrary: broken, weight: 9 }), isHandled),
    { seed: SEED, numRuns: sized(60, 200), examples: [[Buffer.from(BODIES[type]?.([{ id: 'a', rollout_id: 'r' }]))]] },
  );
  expect(outcomes).toEqual(new Set(['records', 'refused']));
});
