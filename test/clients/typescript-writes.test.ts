import { expect, onTestFinished, test, vi } from 'vitest';
import { RolloutClient } from '../../clients/typescript/index.ts';
import { folderBackend } from '../support/backends.ts';
import { idsOf, range, record } from '../support/records.ts';
import { serve } from '../support/serve.ts';
import { connected } from './connected.ts';
import { useOwnSpool } from './own-spool.ts';

useOwnSpool();

const other = (id: string) => record(id, { content: 'different' });

test('whoever sent different records under taken ids hears of it once, at a flush, a cleanup or when a writer closes', async () => {
  const { store, conflicts, proxy } = await connected();
  await store.add([record('a'), record('b'), record('a')], { flush: true });
  expect([conflicts, proxy.exchanges.filter(({ url }) => url.includes('/writes/'))]).toEqual([[], []]);

  const { write_tokens } = await store.add([other('a'), other('b'), record('c')], { flush: true });
  expect(conflicts).toEqual([{ store: 'run', write_token: write_tokens[0], conflicting_rows: 2 }]);
  await store.add([other('c')]);
  await store.flush();
  const writer = store.writer();
  await writer.add([other('a'), other('b'), other('c')]);
  await writer.close();
  await store.add([other('a')]);
  await store.cleanup();
  expect(conflicts.map(({ conflicting_rows }) => conflicting_rows)).toEqual([2, 1, 3, 1]);
});

test("a writer that goes on hears of it after somebody else's flush, and not of their conflicts", async () => {
  const { store, direct, conflicts } = await connected();
  await direct.add([record('a'), other('a')], { flush: true });
  const { write_tokens } = await store.add([other('a')]);
  await store.add([record('b')]);
  await direct.flush();
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 10_000 });
  onTestFinished(() => void vi.useRealTimers());
  await store.add([record('c')]);
  await expect.poll(() => conflicts).toEqual([{ store: 'run', write_token: write_tokens[0], conflicting_rows: 1 }]);
});

test('a conflict is heard through any handle on the store, and again in a new store of its name', async () => {
  const { client, conflicts } = await connected();
  for (const heard of [1, 2]) {
    await client.store('run').add([record('a'), other('a')]);
    await client.store('run').flush();
    expect(conflicts).toHaveLength(heard);
    await client.deleteStore('run');
    await client.createStore('run');
  }
});

test('a write to a deleted store does not hide the conflicts in its successor', async () => {
  const { client, store, conflicts } = await connected();
  await store.add([record('a')]);
  await client.deleteStore('run');
  await client.createStore('run');
  for (const id of range(20)) await store.add([record(`${id}`), other(`${id}`)]);
  await store.flush();
  expect(conflicts).toHaveLength(20);
});

test('an add whose flush failed is looked at later', async () => {
  const { store, direct, conflicts } = await connected(folderBackend, 0);
  const { write_token } = await direct.add([record('a'), other('a')]);
  const error = { code: 'OVERLOADED', message: 'The flush failed', write_token };
  const send = vi.spyOn(globalThis, 'fetch').mockResolvedValueOnce(Response.json({ error }, { status: 503 }));
  onTestFinished(() => send.mockRestore());
  await expect(store.add([record('a'), other('a')], { flush: true })).rejects.toThrow('The flush failed');
  await store.flush();
  expect(conflicts).toMatchObject([{ write_token }]);
});

test('a writer of random ids neither seals nor asks as it closes', async () => {
  const { store, proxy } = await connected();
  const writer = store.writer();
  await writer.add([{ rollout_id: 'r' }]);
  await writer.close();
  expect(proxy.exchanges.at(-1)?.url).toMatch(/records$/);
});

test('a writer says at once what it could not send, and an append token once that it cannot hear of conflicts', async () => {
  const admin = 'test-admin-token-0123456789abcdef';
  const { url } = await serve(folderBackend.newEnv({ ROLLOUT_ADMIN_TOKEN: admin }));
  const client = new RolloutClient({ url, token: admin });
  await client.createStore('run');
  const { token } = await client.createToken({ access: 'append', stores: 'run', ttl_secs: 60 });
  const worker = new RolloutClient({ url, token });
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  for (const name of ['run', 'run', 'other']) {
    const writer = worker.store(name).writer();
    await writer.add([record('a')]);
    if (name === 'run') await writer.close();
  }
  await expect
    .poll(() => warn.mock.calls.map(([, type]) => type))
    .toEqual(['RolloutStoreUncheckedWarning', 'RolloutStoreUnsentWarning']);
});

test('by default a conflict is a process warning', async () => {
  const store = await new RolloutClient({ url: (await serve(folderBackend.newEnv())).url }).createStore('run');
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  await store.add([record('a'), other('a')], { flush: true });
  expect(warn.mock.calls).toEqual([
    [expect.stringContaining('1 record(s) sent to run'), 'RolloutStoreConflictWarning'],
  ]);
});

test('a rewind from a version that has passed is refused', async () => {
  const { store } = await connected();
  await store.add([record('a')]);
  const { version } = await store.rewind({ to: 0 }, { dryRun: true });
  await store.add([record('b')]);
  await expect(store.rewind({ to: 0 }, { ifVersion: version })).rejects.toMatchObject({ code: 'ALREADY_EXISTS' });
  expect(idsOf((await store.list()).records)).toEqual(['a', 'b']);
});

test('erase takes more rollouts than one request holds', async () => {
  const { store } = await connected();
  const ids = range(1002).map((at) => `r${at}`);
  await store.add(ids.map((id) => ({ id, rollout_id: id })));
  const target = { rollout_ids: ids.slice(1) };
  expect([await store.erase(target, { dryRun: true }), await store.erase(target)]).toEqual([
    { erased_rows: 1001 },
    { erased_rows: 1001 },
  ]);
  expect(idsOf((await store.list()).records)).toEqual(['r0']);
});

test('delete says within how long the bytes go', async () => {
  const client = new RolloutClient({
    url: (await serve(folderBackend.newEnv({ ROLLOUT_CLEANUP_INTERVAL_SECS: '300' }))).url,
  });
  await client.createStore('run');
  expect(await client.deleteStore('run')).toEqual({ purge_within_secs: 300 });
});
