import { randomBytes } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { type Conflict, RolloutStore, RolloutStoreError } from '../../lib/index.ts';
import { FolderStore } from '../../lib/storage/folder.ts';
import { describeBackends, folderBackend, storedKeys, type TestEnv } from '../support/backends.ts';
import { idsOf, range, record, records, tokenRecord } from '../support/records.ts';
import { serve } from '../support/serve.ts';

async function open(env: TestEnv, name = 'run'): Promise<RolloutStore> {
  const store = await RolloutStore.open({ name, uri: env.ROLLOUT_STORAGE_URI, env });
  onTestFinished(() => store.close());
  return store;
}

describeBackends('the RolloutStore class', (backend) => {
  test('add answers a write token and no version, and is not visible until flush()', async () => {
    const store = await open(backend.newEnv());
    expect(await store.add([record('a')])).toEqual({
      write_token: expect.any(String),
      write_tokens: [expect.any(String)],
      attempt: 0,
      visible: false,
      ids: ['a'],
      count: 1,
    });
    expect(await store.observe()).toMatchObject({ row_count: 0, unflushed_rows: 1 });
    expect(await store.get('a')).toBeUndefined();

    expect(await store.flush()).toEqual({ version: 1, sealed_rows: 1, complete: true });
    expect(await store.get('a')).toMatchObject(record('a'));
  });

  test('add with flush is visible to another handle on return', async () => {
    const env = backend.newEnv();
    const [writer, reader] = await Promise.all([open(env), open(env)]);
    expect(await writer.add([tokenRecord('a', 100)], { flush: true })).toMatchObject({ visible: true });
    expect(await reader.get('a')).toMatchObject(tokenRecord('a', 100));
  });

  test('one cleanup() seals, merges and exposes a record', async () => {
    const store = await open(backend.newEnv());
    await store.add([record('a')]);
    expect(await store.cleanup()).toEqual({ version: 1, sealed_rows: 1, merged_generations: 1, complete: true });
    expect(await store.observe()).toMatchObject({ row_count: 1, unflushed_rows: 0, pending_wal_generations: 0 });
  });

  test('list and observe answer what the HTTP API answers', async () => {
    const env = backend.newEnv();
    const store = await open(env);
    await store.add([...records('user', 2, { role: 'user' }), ...records('tool', 4, { role: 'tool' })], {
      flush: true,
    });
    const query = { filters: { role: 'tool' }, limit: 2, offset: 1 };
    const page = await store.list(query);
    expect(page).toMatchObject({ records: [{ id: 'tool-1' }, { id: 'tool-2' }], next: 5, has_more: true, version: 6 });

    const overHttp = (await serve(env)).api.store();
    expect(page).toEqual(await overHttp.list(query));
    expect(await store.observe()).toEqual(await overHttp.observe());
  });

  test('close() seals what that handle wrote', async () => {
    const env = backend.newEnv();
    const batch = records('a', 3);
    const writer = await open(env);
    await writer.add(batch);
    await writer.close();
    expect(idsOf((await (await open(env)).list({})).records)).toEqual(idsOf(batch));
  });

  test('close() waits for an add in flight, and seals it too', async () => {
    const env = backend.newEnv();
    const writer = await open(env);
    await Promise.all([writer.add([record('a')]), writer.close()]);
    expect(await (await open(env)).observe()).toMatchObject({ row_count: 1, unflushed_rows: 0 });
  });

  test('close() waits for a writer and a rewind, and tells of conflicts', async () => {
    const [env, conflicts] = [backend.newEnv(), [] as Conflict[]];
    const store = await RolloutStore.open({ name: 'run', env, onConflict: (conflict) => conflicts.push(conflict) });
    await Promise.all([store.rewind({ step: 9 }, { dryRun: true }), store.close()]);
    const again = await RolloutStore.open({ name: 'run', env, onConflict: (conflict) => conflicts.push(conflict) });
    await again.writer().add([record('a'), record('a', { reward: 5 })]);
    await again.close();
    expect(conflicts).toMatchObject([{ conflicting_rows: 1 }]);
    expect(await (await open(env)).observe()).toMatchObject({ row_count: 1, attempt: 0 });
  });

  test('close() waits for the whole of an erasure that takes several requests', async () => {
    const env = backend.newEnv();
    const store = await open(env);
    await store.add([{ rollout_id: 'r2000' }], { flush: true });
    const [erased] = await Promise.all([store.erase({ rollout_ids: range(2001).map((n) => `r${n}`) }), store.close()]);
    expect(erased).toEqual({ erased_rows: 1 });
  });

  test('what is over 4 MiB goes and comes with no transfer through storage', async () => {
    const env = backend.newEnv();
    const [store, content] = [await open(env), randomBytes(4_500_000).toString('base64')];
    const writer = store.writer();
    await writer.add([record('a', { content })]);
    await writer.close();
    expect((await store.get('a'))?.content === content).toBe(true);
    expect((await storedKeys(env, 'transfers/')).filter((key) => !key.includes('/turns/'))).toEqual([]);
  });

  test('a closed handle refuses to add, to read and to make a writer', async () => {
    const store = await open(backend.newEnv());
    await store.close();
    await expect(store.add([record('a')])).rejects.toThrow(/closed/);
    await expect(store.list()).rejects.toThrow(/closed/);
    expect(() => store.writer()).toThrow(/closed/);
  });

  test('a bad record or name is a RolloutStoreError with a code, and nothing is written', async () => {
    const env = backend.newEnv();
    await expect(open(env, 'a/b')).rejects.toMatchObject({ code: 'INVALID_REQUEST' });

    const store = await open(env);
    const error = await store.add([record('good'), record('bad', { step: 1.5 })]).catch((thrown: unknown) => thrown);
    expect(error).toBeInstanceOf(RolloutStoreError);
    expect(error).toMatchObject({ code: 'INVALID_REQUEST', message: expect.stringContaining('records[1].step') });
    expect(await store.observe()).toMatchObject({ row_count: 0, unflushed_rows: 0 });
  });
});

test('a fault of the storage reaches the caller in its own words, since there is no log', async () => {
  const store = await open(folderBackend.newEnv());
  const get = vi.spyOn(FolderStore.prototype, 'get').mockRejectedValue(new Error('The disk is gone'));
  onTestFinished(() => get.mockRestore());
  await expect(store.list()).rejects.toMatchObject({ code: 'INTERNAL', message: 'The disk is gone' });
});

test("add's doc comment says that it is not visible until a seal, and points to flush() and flush=true", async () => {
  const source = await readFile(new URL('../../lib/library/rollout-store.ts', import.meta.url), 'utf8');
  const beforeAdd = source.slice(0, source.search(/^ {2}override add\(/m));
  const comment = beforeAdd.slice(beforeAdd.lastIndexOf('/**'));
  for (const phrase of ['not visible until a seal', 'flush()', 'flush=true']) expect(comment).toContain(phrase);
});
