import { randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { systemClock } from '../../lib/base/clock.ts';
import { replyKey, uploadKey } from '../../lib/format/keys.ts';
import { folderUrls } from '../../lib/http/folder-urls.ts';
import { expireTransfers } from '../../lib/http/transfers.ts';
import * as arrow from '../../lib/record/arrow/apache.cjs';
import { listAll } from '../../lib/storage/object-store.ts';
import { createRuntime } from '../../lib/store/state/runtime.ts';
import { describeBackends, folderBackend, openObjects, type TestEnv } from '../support/backends.ts';
import { range, record, records, toNdjson } from '../support/records.ts';
import { expectRefusal } from '../support/refusal.ts';
import { serve, serveStore } from '../support/serve.ts';
import { longTest } from '../support/size.ts';
import { ARROW_TYPE } from './arrow-streams.ts';
import {
  blobOf,
  bytesOf,
  MIB,
  MULTIPART_TYPE,
  metadataPart,
  multipart,
  newUpload,
  type Part,
  post,
  sha256,
  upload,
} from './requests.ts';

const NDJSON_TYPE = 'application/x-ndjson';
const MINUTE_MS = 60_000;

/** A runtime whose clock can be set ahead. */
function runtimeOn(env: TestEnv) {
  const time = { aheadMs: 0 };
  const clock = { ...systemClock, nowMs: () => Date.now() + time.aheadMs };
  const settings = { gcGraceSecs: 0, mergeAfterGenerations: 0 };
  return { time, runtime: createRuntime({ objects: openObjects(env), settings, clock }) };
}

describeBackends('large bodies', (backend) => {
  longTest('a 75 MiB rollout with 50 images goes in and comes back byte for byte', async () => {
    const store = await serveStore(backend.newEnv());
    const images = range(50).map(() => randomBytes(1.5 * MIB));
    const turns = records('turn', 50, { rollout_id: 'r', content_type: 'image/png' });
    const body = multipart([metadataPart(turns), ...images.map((image, index): Part => [String(index), image])]);
    const added = await post(store, MULTIPART_TYPE, undefined, { upload: await upload(store, body) });
    expect(added).toMatchObject({ status: 201, body: { count: 50 } });
    await store.cleanup();
    for (const [index, image] of images.entries())
      expect(sha256(await blobOf(store, `turn-${index}`))).toBe(sha256(image));
    expect((await store.observe()).bytes).toBeLessThan(MIB);
  });

  test('a reply over 4 MiB is a 303, as JSON, as Arrow and as a blob', async () => {
    const store = await serveStore(backend.newEnv());
    const [content, image] = ['é'.repeat(2 * MIB), randomBytes(4 * MIB + 1)];
    const batch = [{ content }, {}].map((fields, index) =>
      record(String(index), { ...fields, binary_payload: image.toString('base64') }),
    );
    await post(store, NDJSON_TYPE, undefined, { upload: await upload(store, toNdjson(batch)) });
    const follow = async (path: string, type: string): Promise<Buffer> => {
      const first = await fetch(store.baseUrl + path, { redirect: 'manual', headers: { accept: type } });
      expect(first.status).toBe(303);
      const second = await fetch(first.headers.get('location') ?? '');
      expect(second.headers.get('content-type')).toBe(type);
      return bytesOf(second);
    };
    expect(JSON.parse(String(await follow('/records', 'application/json'))).records[0].content === content).toBe(true);
    const table = arrow.tableFromIPC(await follow('/records', ARROW_TYPE));
    expect(table.getChild('content')?.get(0) === content).toBe(true);
    expect(table.schema.metadata.get('next')).toBe('2');
    for (const id of '01')
      expect(sha256(await follow(`/records/${id}/blob`, 'application/octet-stream'))).toBe(sha256(image));
  });

  test('an upload can be added again, but only to its own store, once it is there, and with no body', async () => {
    const { api } = await serve(backend.newEnv());
    const [store, other] = [await api.createStore(), await api.createStore('other')];
    const body = toNdjson([record('a')]);
    const query = { upload: await upload(store, body) };
    expectRefusal(await post(other, NDJSON_TYPE, undefined, query), 'INVALID_REQUEST', 'nothing is stored');
    expectRefusal(await post(store, NDJSON_TYPE, body, query), 'INVALID_REQUEST', 'must be empty');
    for (const upload of [(await newUpload(store)).upload_id, '../../names/run', ''])
      expectRefusal(await post(store, NDJSON_TYPE, undefined, { upload }), 'INVALID_REQUEST', 'nothing is stored');
    expectRefusal(await api.store('none').send('POST', '/uploads'), 'NOT_FOUND');
    for (const _ of range(2)) expect(await post(store, NDJSON_TYPE, undefined, query)).toMatchObject({ status: 201 });
    expect(await store.observe()).toMatchObject({ row_count: 1, duplicate_rows: 1 });
  });

  test('signed URLs need no token where tokens are set', async () => {
    const { api } = await serve(backend.newEnv({ ROLLOUT_WRITE_TOKEN: 'secret' }));
    const [store, headers] = [api.store(), { authorization: 'Bearer secret' }];
    await api.require(201, 'POST', '/rollouts', { json: { name: 'run' }, headers });
    const { upload_id, url } = await newUpload(store, headers);
    const body = toNdjson([record('a', { content: 'x'.repeat(4 * MIB) })]);
    expect((await fetch(url, { method: 'PUT', body })).status).toBe(200);
    const query = { upload: upload_id, flush: true };
    await store.require(201, 'POST', '/records', { query, headers: { ...headers, 'content-type': NDJSON_TYPE } });
    const first = await fetch(`${store.baseUrl}/records/a`, { headers, redirect: 'manual' });
    expect(await (await fetch(first.headers.get('location') ?? '')).json()).toMatchObject({ record: { id: 'a' } });
  });

  test('replies expire after half an hour, uploads after a day, and nothing else does', async () => {
    const { runtime, time } = runtimeOn(backend.newEnv());
    const keys = ['names/run', replyKey('run', 'a'), uploadKey('run', 'a')];
    for (const key of keys) await runtime.objects.put(key, Buffer.from('x'));
    const keysAfter = async (minutes: number): Promise<string[]> => {
      time.aheadMs = minutes * MINUTE_MS;
      await expireTransfers(runtime);
      return (await listAll(runtime.objects, '')).map(({ key }) => key);
    };
    expect(await keysAfter(20)).toEqual(keys);
    expect(await keysAfter(23 * 60)).toEqual([keys[0], keys[2]]);
    expect(await keysAfter(25 * 60)).toEqual([keys[0]]);
  });
});

describe("a folder's signed URL", () => {
  test('serves one method on one key, for 15 minutes', async () => {
    const { runtime, time } = runtimeOn(folderBackend.newEnv());
    const { sign, app } = folderUrls(runtime);
    const origin = 'http://127.0.0.1';
    const [put, get] = [
      await sign({ method: 'PUT', key: 'a', origin }),
      await sign({ method: 'GET', key: 'a', origin }),
    ];
    const status = async (url: string, body?: string): Promise<number> =>
      (await app.request(url, body ? { method: 'PUT', body } : {})).status;
    expect([await status(get), await status(put, 'kept')]).toEqual([404, 200]);
    expect([await status(put), await status(get, 'lost')]).toEqual([403, 403]);

    const forged = (await sign({ method: 'PUT', key: 'b', origin })).slice(0, -64) + put.slice(-64);
    const foreign = await folderUrls(runtime).sign({ method: 'PUT', key: 'a', origin });
    expect([await status(forged, 'lost'), await status(foreign, 'lost')]).toEqual([403, 403]);

    time.aheadMs = 10 * MINUTE_MS;
    expect(await (await app.request(get)).text()).toBe('kept');
    time.aheadMs = 16 * MINUTE_MS;
    expect([await status(get), await status(put, 'lost')]).toEqual([403, 403]);
  });
});
