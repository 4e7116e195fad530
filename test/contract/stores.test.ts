import { expect, test } from 'vitest';
import { describeBackends, storedKeys } from '../support/backends.ts';
import { range, record } from '../support/records.ts';
import { expectRefusal } from '../support/refusal.ts';
import { serve } from '../support/serve.ts';

describeBackends('stores', (backend) => {
  test('health answers ok, and an unknown route is a 404 in the usual form', async () => {
    const { api } = await serve(backend.newEnv());
    expect(await api.require(200, 'GET', '/health')).toEqual({ status: 'ok' });
    expectRefusal(await api.send('GET', '/no-such-route'), 'NOT_FOUND');
  });

  test('a created store can be fetched and listed', async () => {
    const env = backend.newEnv();
    const { api } = await serve(env);
    expect(await api.require(200, 'GET', '/rollouts')).toEqual({ stores: [] });

    const json = { name: 'run', storage_options: null };
    const created = await api.require<{ uri: string }>(201, 'POST', '/rollouts', { json });
    expect(created).toEqual({
      name: 'run',
      uri: expect.stringContaining(env.ROLLOUT_STORAGE_URI),
      version: 0,
      attempt: 0,
      tags: [],
      config: null,
    });
    expect(await api.require(200, 'GET', '/rollouts')).toEqual({
      stores: [{ name: 'run', uri: created.uri, tags: [] }],
    });

    await api.store().add([record('a')], { flush: true });
    expect(await api.require(200, 'GET', '/rollouts/run')).toEqual({ ...created, version: 1 });
  });

  test('of racing creates one succeeds, and the rest are a 409', async () => {
    const { api } = await serve(backend.newEnv());
    const replies = await Promise.all(range(4).map(() => api.send('POST', '/rollouts', { json: { name: 'run' } })));
    expect(replies.map(({ status }) => status).sort()).toEqual([201, 409, 409, 409]);
    for (const reply of replies.filter(({ status }) => status === 409)) expectRefusal(reply, 'ALREADY_EXISTS', 'run');
  });

  test('every kind of allowed name makes a store of its own', async () => {
    const { api } = await serve(backend.newEnv());
    const names = ['run', 'run-1', 'run.json', '_7..B.', 'n'.repeat(128)];
    for (const name of names)
      await (await api.createStore(name)).add([record('a', { content: name })], { flush: true });
    for (const name of names) expect((await api.store(name).list()).records).toMatchObject([{ content: name }]);
    const { stores } = await api.require<{ stores: { name: string }[] }>(200, 'GET', '/rollouts');
    expect(stores.map(({ name }) => name).sort()).toEqual(names.toSorted());
  });

  test('a bad name, or storage options, is a 400 that creates nothing', async () => {
    const env = backend.newEnv();
    const { api } = await serve(env);
    for (const name of ['', '.hidden', '-run', 'a/b', 'a b', 'run\n', 'é', 'n'.repeat(129), 7, undefined]) {
      expectRefusal(await api.send('POST', '/rollouts', { json: { name } }), 'INVALID_REQUEST', 'name');
    }
    const json = { name: 'run', storage_options: { region: 'eu-west-1' } };
    expectRefusal(await api.send('POST', '/rollouts', { json }), 'INVALID_REQUEST', 'storage_options');
    expectRefusal(await api.send('POST', '/rollouts', { body: '{"name":' }), 'INVALID_REQUEST');
    expect(await storedKeys(env)).toEqual([]);
  });

  test.for(['never existed', 'was deleted'])('every route of a store that %s is a 404', async (history) => {
    const { api } = await serve(backend.newEnv());
    const store = api.store('gone');
    if (history === 'was deleted') {
      await (await api.createStore('gone')).add([record('a')], { flush: true });
      await store.require(204, 'DELETE', '');
    }
    expectRefusal(await store.send('POST', '/records', { json: { records: [record('b')] } }), 'NOT_FOUND', 'gone');
    for (const path of ['', '/observe', '/records', '/records/a']) {
      expectRefusal(await store.send('GET', path), 'NOT_FOUND', 'gone');
    }
    for (const path of ['/flush', '/cleanup']) expectRefusal(await store.send('POST', path), 'NOT_FOUND', 'gone');
    expectRefusal(await store.send('DELETE', ''), 'NOT_FOUND', 'gone');
    expect(await api.require(200, 'GET', '/rollouts')).toEqual({ stores: [] });
  });

  test('a deleted name is free at once, and its next store is empty', async () => {
    const { api } = await serve(backend.newEnv());
    const store = await api.createStore();
    await store.add([record('sealed')], { flush: true });
    const { write_token } = await store.add([record('unsealed')]);
    await store.require(204, 'DELETE', '');

    await api.createStore();
    await store.cleanup();
    expect(await store.counts()).toEqual([0, 0, 0]);
    expectRefusal(await store.send('GET', `/writes/${encodeURIComponent(write_token)}`), 'INVALID_REQUEST');
    await store.add([record('sealed', { content: 'anew' })], { flush: true });
    expect((await store.list()).records).toMatchObject([{ id: 'sealed', position: 0, content: 'anew' }]);
  });

  test('a server that knew the deleted store adds to the new one of that name', async () => {
    const env = backend.newEnv();
    const [stale, other] = [(await serve(env)).api, (await serve(env)).api];
    await (await stale.createStore()).add([record('old')]);
    await other.store().require(204, 'DELETE', '');
    const store = await other.createStore();

    await stale.store().add([record('new')]);
    await store.flush();
    expect(await store.ids()).toEqual(['new']);
  });

  test("the cleanup schedule purges a deleted store's data, and no other's", async () => {
    const env = backend.newEnv();
    const { api } = await serve(env);
    const deleted = await api.createStore('deleted');
    await deleted.add([record('merged')]);
    await deleted.cleanup();
    await deleted.add([record('unsealed')]);
    await deleted.require(204, 'DELETE', '');
    const kept = await api.createStore('deleted-not');
    await kept.add([record('a')], { flush: true });

    await serve({ ...env, ROLLOUT_CLEANUP_INTERVAL_SECS: '1', ROLLOUT_GC_GRACE_SECS: '0' });
    const leftOver = async (): Promise<string[]> =>
      (await storedKeys(env)).filter((key) => !key.startsWith('stores/') && !key.includes('/deleted-not'));
    expect(await leftOver()).not.toEqual([]);
    await expect.poll(leftOver).toEqual([]);
    expect(await kept.ids()).toEqual(['a']);
  });
});
