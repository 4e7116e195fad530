import { expect, onTestFinished, test } from 'vitest';
import { startInstance } from '../faults/instance.ts';
import type { StoreApi } from '../support/api.ts';
import { describeS3, folderBackend, storedKeys } from '../support/backends.ts';
import { startProxy } from '../support/proxy.ts';
import { range, record, records } from '../support/records.ts';
import { expectRefusal } from '../support/refusal.ts';
import { serve, serveStore } from '../support/serve.ts';

const check = (store: StoreApi, write_tokens: string[]) =>
  store.require(200, 'POST', '/writes', { json: { write_tokens } });

test('a writer learns which of its writes are unsealed and which conflicted, and nothing of the rest', async () => {
  const { api } = await serve(folderBackend.newEnv());
  const earlier = (await (await api.createStore()).add([record('a')])).write_token;
  await api.store().require(204, 'DELETE', '');
  const store = await api.createStore();
  const clean = (await store.add(records('a', 3), { flush: true })).write_token;
  const retry = (await store.add(records('a', 3))).write_token;
  const rival = (await store.add([...records('a', 2, { content: 'other' }), record('new')])).write_token;
  const tokens = [earlier, clean, retry, rival, rival];
  expect(await check(store, tokens)).toEqual({ unsealed: [retry, rival], set_aside: [] });

  await store.cleanup();
  const late = (await store.add([record('late')])).write_token;
  expect(await check(store, [...tokens, late])).toEqual({
    unsealed: [late],
    set_aside: [{ write_token: rival, conflicting_rows: 2, fenced_rows: 0 }],
  });
  expect(await check(store, [])).toEqual({ unsealed: [], set_aside: [] });
});

test('a write that was fenced, or that storage damaged, is among those set aside', async () => {
  const env = folderBackend.newEnv();
  const { api, runtime } = await startInstance(env);
  const store = await api.createStore();
  const fenced = (await store.add(records('a', 2, { content: 'a turn' }), { attempt: 0 })).write_token;
  const [key = ''] = await storedKeys(env, 'wal/');
  // The segment lands after the rewind's seal.
  const segment = (await runtime.objects.get(key)) as Uint8Array;
  await runtime.objects.delete([key]);
  await store.rewind({ step: 0 });
  const damaged = (await store.add(records('b', 3))).write_token;
  for (const other of await storedKeys(env, 'wal/')) await runtime.objects.put(other, new Uint8Array());
  await runtime.objects.put(key, segment);
  await store.flush();
  expect(await check(store, [fenced, damaged])).toEqual({
    unsealed: [],
    set_aside: [
      { write_token: fenced, conflicting_rows: 0, fenced_rows: 2 },
      { write_token: damaged, conflicting_rows: 0, fenced_rows: 0, damaged_rows: 3 },
    ],
  });
});

test('what is no write token, and too many of them, are a 400', async () => {
  const store = await serveStore(folderBackend.newEnv());
  const { write_token } = await store.add([record('a')]);
  const send = (write_tokens: unknown) => store.send('POST', '/writes', { json: { write_tokens } });
  expectRefusal(await send([write_token, 'made-up']), 'INVALID_REQUEST', '"made-up" is no write token');
  expectRefusal(await send(range(1001).map(() => write_token)), 'INVALID_REQUEST', 'write_tokens', 'at most 1000');
  expectRefusal(await send(write_token), 'INVALID_REQUEST', 'write_tokens: expected a list');
});

describeS3('checking writes', (backend) => {
  test('takes two listings and two reads of the manifest, however many writes there are', async () => {
    const direct = backend.newEnv();
    const proxy = await startProxy(direct.AWS_ENDPOINT_URL as string);
    onTestFinished(() => proxy.close());
    const store = await serveStore({ ...direct, AWS_ENDPOINT_URL: proxy.url });
    const added = await Promise.all(range(20).map((n) => store.add([record(`${n % 19}`, { content: `${n}` })])));
    await store.flush();
    await store.add([record('later')]);
    await store.flush();
    proxy.exchanges.length = 0;
    const tokens = added.map(({ write_token }) => write_token);
    expect(await check(store, tokens)).toMatchObject({ unsealed: [], set_aside: [{ conflicting_rows: 1 }] });
    expect(proxy.exchanges.map(({ url }) => /wal|rejected|stores/.exec(url)?.[0])).toEqual([
      'stores',
      'wal',
      'stores',
      'rejected',
    ]);
  });
});
