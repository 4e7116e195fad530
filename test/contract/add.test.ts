import { expect, test } from 'vitest';
import { describeBackends, storedKeys } from '../support/backends.ts';
import { spawnServer } from '../support/processes.ts';
import { idsOf, record, records } from '../support/records.ts';
import { expectRefusal } from '../support/refusal.ts';
import { serve, serveStore } from '../support/serve.ts';

describeBackends('add', (backend) => {
  test('add is durable on return: after a kill, a new process still has the records', async () => {
    const env = backend.newEnv();
    const batch = records('a', 3);
    const killed = await spawnServer(env);
    const { write_token } = await (await killed.api.createStore()).add(batch);
    await killed.stop('SIGKILL');

    const store = (await serve(env)).api.store();
    expect(await store.counts()).toEqual([0, 3, 0]);
    expect(await store.writeState(write_token)).toBe('durable');
    await store.flush();
    expect((await store.list()).records).toMatchObject(batch);
  });

  test('add is not visible until a seal', async () => {
    const store = await serveStore(backend.newEnv());
    expect(await store.add([record('a'), record('b')])).toEqual({
      write_token: expect.any(String),
      attempt: 0,
      visible: false,
      ids: ['a', 'b'],
      count: 2,
      version: 0,
    });
    expect(await store.ids()).toEqual([]);
    expect(await store.get('a')).toBeNull();

    expect(await store.flush()).toEqual({ version: 2, sealed_rows: 2, complete: true });
    expect(await store.ids()).toEqual(['a', 'b']);
    expect(await store.get('a')).toMatchObject(record('a'));
  });

  test('flush=true makes an add visible to every reader before the reply', async () => {
    const env = backend.newEnv();
    const writer = await serveStore(env);
    const reader = (await serve(env)).api.store();
    expect(await reader.ids()).toEqual([]);
    expect(await writer.add([record('a')], { flush: true })).toMatchObject({ visible: true, version: 1 });
    expect(await reader.ids()).toEqual(['a']);
  });

  test('each of many flush=true writers at once reads its own write', async () => {
    const store = await serveStore(backend.newEnv());
    const batch = records('a', 12);
    const readBack = await Promise.all(
      batch.map(async (one) => {
        await store.add([one], { flush: true });
        return store.get(String(one.id));
      }),
    );
    expect(readBack).toMatchObject(batch);
    expect((await store.ids()).sort()).toEqual(idsOf(batch).sort());
  });

  test('add returns a write token that identifies this write and can be waited on', async () => {
    const store = await serveStore(backend.newEnv());
    const first = (await store.add([record('a')])).write_token;
    expect(await store.writeState(first)).toBe('durable');
    await store.flush();

    const second = (await store.add([record('b')])).write_token;
    const waiting = store.writeState(second, { wait: 25 });
    expect([await store.writeState(first), await store.writeState(second)]).toEqual(['visible', 'durable']);
    await store.flush();
    expect(await waiting).toBe('visible');

    await store.cleanup();
    expect([await store.writeState(first), await store.writeState(second)]).toEqual(['visible', 'visible']);
  });

  test('a wait that runs out answers durable, and seals nothing', async () => {
    const store = await serveStore(backend.newEnv());
    const { write_token } = await store.add([record('a')]);
    expect(await store.writeState(write_token, { wait: 1 })).toBe('durable');
    expect(await store.counts()).toEqual([0, 1, 0]);
  });

  test("another store's write token, or a made-up one, is a 400", async () => {
    const { api } = await serve(backend.newEnv());
    const { write_token } = await (await api.createStore('one')).add([record('a')]);
    const other = await api.createStore('other');
    expectRefusal(await other.send('GET', `/writes/${encodeURIComponent(write_token)}`), 'INVALID_REQUEST');
    expectRefusal(await other.send('GET', '/writes/made-up'), 'INVALID_REQUEST');
  });

  test('a bad record refuses its whole batch with a 400 that names record and field, and nothing is written', async () => {
    const env = backend.newEnv();
    const store = await serveStore(env);
    const before = await storedKeys(env);
    const batch = [
      record('good', { binary_payload: 'AAEC' }),
      record('bad', { output_tokens: [1, 2, 1.5] }),
      record('also-good'),
    ];
    const reply = await store.send('POST', '/records', { json: { records: batch } });
    expectRefusal(reply, 'INVALID_REQUEST', 'records[1].output_tokens[2]', '1.5 is not an integer');

    expect(await storedKeys(env)).toEqual(before);
    await store.cleanup();
    expect(await store.counts()).toEqual([0, 0, 0]);
  });
});
