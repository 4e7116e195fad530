import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { payloadUploadKey } from '../../lib/http/payload-uploads.ts';
import { checksumHeaders } from '../../lib/storage/object-store.ts';
import { behindProxy, startInstance } from '../faults/instance.ts';
import { stall } from '../faults/stall.ts';
import type { StoreApi } from '../support/api.ts';
import { describeBackends, describeS3, folderBackend, openObjects, storedKeys } from '../support/backends.ts';
import { range, record } from '../support/records.ts';
import { expectRefusal } from '../support/refusal.ts';
import { serve, serveStore } from '../support/serve.ts';
import {
  addNaming,
  blobOf,
  bytesOf,
  MIB,
  nameOfPayload,
  newPayloadUploads,
  sha256,
  signedPayloads,
  uploadPayloads,
} from './requests.ts';

const NO_GRACE = { ROLLOUT_GC_GRACE_SECS: '0' };
const [ONE, OTHER] = [Buffer.from('one payload'), Buffer.from('another payload')];
const holding = (id: string, payload: Buffer) => record(id, { binary_payload: payload.toString('base64') });
const naming = (id: string, binary_payload?: string, more = {}) => record(id, { binary_payload, ...more });
const erase = (store: StoreApi, id: string) =>
  store.require(200, 'POST', '/erase', { json: { rollout_ids: [`rollout-of-${id}`] } });

describeBackends('payloads that go side by side', (backend) => {
  test('are stored as if their add had held them, and leave no upload', async () => {
    const env = backend.newEnv();
    const store = await serveStore(env);
    const { uploadId, names } = await uploadPayloads(store, [ONE]);
    const sent = [naming('a', names[0]), naming('b', names[0]), holding('c', OTHER)];
    expect(await addNaming(store, uploadId, sent)).toMatchObject({ status: 201 });
    expect([await blobOf(store, 'a'), await blobOf(store, 'b'), await blobOf(store, 'c')]).toEqual([ONE, ONE, OTHER]);
    expect(await store.get('a')).toMatchObject({ payload_size: ONE.length, payload_checksum: `sha256:${sha256(ONE)}` });
    expect(await storedKeys(env, 'transfers/')).toEqual([]);
    await store.add([holding('a', ONE)], { flush: true });
    expect(await store.observe()).toMatchObject({ row_count: 3, duplicate_rows: 1, conflicting_rows: 0 });
  });

  test('need their bytes: a checksum alone neither replaces a payload nor points at one', async () => {
    const env = backend.newEnv();
    const store = await serveStore(env);
    await store.add([holding('a', ONE)], { flush: true });
    const { upload_id, payloads } = await newPayloadUploads(store, [ONE]);
    const sent = [naming('b', nameOfPayload(upload_id, ONE))];
    for (const { url, headers } of payloads)
      expect((await fetch(url, { method: 'PUT', headers, body: OTHER })).status).toBe(400);
    expectRefusal(await addNaming(store, upload_id, sent), 'INVALID_REQUEST', 'payloads: nothing is stored');
    // As a server that ignores checksums would have it.
    const key = payloadUploadKey('run', upload_id, sha256(ONE));
    if (env.AWS_ENDPOINT_URL) await openObjects(env).put(key, OTHER);
    expectRefusal(await addNaming(store, upload_id, sent), 'INVALID_REQUEST', 'payloads: nothing is stored');
    expect([await store.ids(), await blobOf(store, 'a')]).toEqual([['a'], ONE]);
  });

  test("are checked against their record's own size and checksum", async () => {
    const store = await serveStore(backend.newEnv());
    const { uploadId, names } = await uploadPayloads(store, [ONE]);
    const claiming = (claims: object) => addNaming(store, uploadId, [naming('a', names[0], claims)]);
    expectRefusal(await claiming({ payload_size: 3 }), 'INVALID_REQUEST', `has ${ONE.length} bytes`);
    expectRefusal(await claiming({ payload_checksum: 'md5:00' }), 'INVALID_REQUEST', 'payload_checksum');
    expect(await claiming({ payload_size: ONE.length })).toMatchObject({ status: 201 });
  });

  test('count towards the size of their add', async () => {
    const store = await serveStore(backend.newEnv());
    const { uploadId, names } = await uploadPayloads(store, [Buffer.alloc(MIB)]);
    const sent = range(129).map((nth) => naming(`${nth}`, names[0]));
    expectRefusal(await addNaming(store, uploadId, sent), 'TOO_LARGE', 'over 128 MiB');
  });

  test('leave no bytes and start no erasure if their rollout is erased, nor stay if their add never came', async () => {
    const env = backend.newEnv(NO_GRACE);
    const store = await serveStore(env);
    await store.add([record('leak')]);
    const abandoned = await uploadPayloads(store, [OTHER]);
    await erase(store, 'leak');
    await store.cleanup();
    const unsent = [naming('b', abandoned.names[0])];
    expectRefusal(await addNaming(store, abandoned.uploadId, unsent), 'INVALID_REQUEST', 'nothing is stored');
    const { uploadId, names } = await uploadPayloads(store, [ONE]);
    expect(await addNaming(store, uploadId, [naming('leak', names[0])])).toMatchObject({ status: 201 });
    expect(await store.observe()).toMatchObject({ row_count: 0, pending_erasures: 0 });
    expect([await storedKeys(env, 'blobs/'), await storedKeys(env, 'transfers/')]).toEqual([[], []]);
  });

  test('go into the new era if an erasure overtakes their add', async () => {
    const env = backend.newEnv();
    const { api, runtime } = await startInstance(env);
    const store = await api.createStore();
    await store.add([record('leak')]);
    const { uploadId, names } = await uploadPayloads(env.AWS_ENDPOINT_URL ? await sameStore(env) : store, [ONE]);
    const { reached, wake } = stall(runtime.objects, 'put', 'wal/');
    const adding = addNaming(store, uploadId, [naming('a', names[0])]);
    await reached;
    await erase(store, 'leak');
    wake();
    expect(await adding).toMatchObject({ status: 201 });
    expect(await storedKeys(env, 'blobs/')).toContainEqual(expect.stringContaining(`/1-${sha256(ONE)}`));
    expect(await blobOf(store, 'a')).toEqual(ONE);
  });

  test('are read by URLs, for just the records that the version shows', async () => {
    const store = await serveStore(backend.newEnv());
    const { version } = await store.add([holding('a', ONE), holding('hidden', ONE), record('bare')], { flush: true });
    await store.add([holding('b', OTHER), holding('erased', OTHER)], { flush: true });
    await store.rewind({ rollout_ids: ['rollout-of-hidden'] });
    await erase(store, 'erased');
    const ids = ['b', 'a', 'hidden', 'erased', 'bare', 'unknown'];
    const read = (await signedPayloads(store, { ids })).map(async ({ id, url, checksum }) => [
      id,
      checksum,
      await bytesOf(await fetch(url)),
    ]);
    expect(await Promise.all(read)).toEqual([
      ['a', `sha256:${sha256(ONE)}`, ONE],
      ['b', `sha256:${sha256(OTHER)}`, OTHER],
    ]);
    expect((await signedPayloads(store, { ids, as_of: version })).map(({ id }) => id)).toEqual(['a', 'hidden']);
    expect(await signedPayloads(store, { ids: [] })).toEqual([]);
  });
});

/** Through a server that signs S3's own URLs. */
const sameStore = async (env: Parameters<typeof serve>[0]): Promise<StoreApi> => (await serve(env)).api.store();

describeS3('an uploaded payload', (backend) => {
  test('is copied within the bucket, and its bytes do not pass through the service', async () => {
    const [proxy, env] = await behindProxy(backend.newEnv());
    const store = await serveStore(env);
    const { uploadId, names } = await uploadPayloads(store, [Buffer.alloc(MIB)]);
    proxy.exchanges.length = 0;
    expect(await addNaming(store, uploadId, [naming('a', names[0])])).toMatchObject({ status: 201 });
    expect(proxy.exchanges.filter(({ requestBytes, replyBytes }) => requestBytes + replyBytes >= MIB)).toEqual([]);
  });

  test('is not copied once it has changed or gone', async () => {
    const env = backend.newEnv();
    const objects = openObjects(env);
    const { uploadId } = await uploadPayloads(await serveStore(env), [ONE]);
    const key = payloadUploadKey('run', uploadId, sha256(ONE));
    const checked = await objects.findChecked?.(key, sha256(ONE));
    await objects.put(key, OTHER);
    expect(await checked?.copyTo('copy')).toBe(false);
    await objects.delete([key]);
    expect(await checked?.copyTo('copy')).toBe(false);
  });

  test.for([
    { putStatus: 400, isTrusted: true },
    { putStatus: 200, isTrusted: false },
  ])('is trusted only where a false checksum is refused: $putStatus', async ({ putStatus, isTrusted }) => {
    const server = createServer((request, reply) => {
      request.resume();
      reply
        .writeHead(request.method === 'PUT' ? putStatus : 200, { etag: '"1"', ...checksumHeaders(sha256(ONE)) })
        .end();
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => server.close().closeAllConnections());
    const endpoint = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const objects = openObjects({ ...backend.newEnv(), AWS_ENDPOINT_URL: endpoint });
    expect((await objects.findChecked?.('key', sha256(ONE))) !== undefined).toBe(isTrusted);
  });
});

test('a bad request for payloads names the place', async () => {
  const store = await serveStore(folderBackend.newEnv());
  const asking = (path: string, json: object) => store.send('POST', path, { json });
  expectRefusal(await asking('/uploads/payloads', { sha256: ['abc'] }), 'INVALID_REQUEST', 'sha256.0: expected 64 hex');
  expectRefusal(await asking('/query/payloads', { ids: range(1001).map(String) }), 'INVALID_REQUEST', 'at most 1000');
  expectRefusal(await addNaming(store, 'abc', [record('a')]), 'INVALID_REQUEST', 'payloads: expected 32 hex');
  expectRefusal(await addNaming(store, '0'.repeat(32), [holding('a', ONE)]), 'INVALID_REQUEST', 'no record names one');
});
