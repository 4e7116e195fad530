import { expect, test } from 'vitest';
import { copyBetween } from '../../infra/local/copy.ts';
import { repairStore } from '../../infra/local/repair.ts';
import { verifyStore } from '../../infra/local/verify.ts';
import { deadlineIn } from '../../lib/base/clock.ts';
import { RolloutStoreError } from '../../lib/base/errors.ts';
import { cleanup } from '../../lib/store/jobs.ts';
import { findWork } from '../../lib/store/run/schedule.ts';
import { BOUNDS } from '../../lib/store/state/runtime.ts';
import { startInstance } from '../faults/instance.ts';
import { drain } from '../faults/outcome.ts';
import { stall } from '../faults/stall.ts';
import type { StoreApi } from '../support/api.ts';
import { folderBackend, newFolder, storedKeys } from '../support/backends.ts';
import { idsOf, range, record, records } from '../support/records.ts';
import { expectRefusal } from '../support/refusal.ts';
import { whereIs } from './search.ts';

const SECRET = 'sk-leaked-4f9a';
const withPayload = record('live', { binary_payload: Buffer.from('payload').toString('base64') });
const erase = (store: StoreApi, ...rollout_ids: string[]) =>
  store.require(200, 'POST', '/erase', { json: { rollout_ids } });
const payloadOf = (store: StoreApi, id: string) => store.require(200, 'GET', `/records/${id}/blob`);

/** Two instances of one store. A segment of `backlog` has about 12 KB, so each is a slice, and three are a backlog. */
async function start(more = {}) {
  const env = folderBackend.newEnv();
  const bounds = { ...BOUNDS, sealBytes: 25_000, sliceBytes: 13_000, blockRollouts: 2, ...more };
  const [slow, other] = [await startInstance(env, { bounds }), await startInstance(env, { bounds })];
  return { env, slow, other, store: await other.api.createStore() };
}

const backlog = (label: string) => range(4).map((at) => records(`${at}`, 2, { content: label.padEnd(5000) }));

test('an erasure overtakes a seal into a base table, and leaves no byte in what that has written', async () => {
  const { env, slow, other, store } = await start();
  const batches = backlog('kept');
  await store.add([record('leak', { rollout_id: SECRET, content: SECRET })]);
  for (const batch of batches) await store.add(batch);
  const { reached, wake } = stall(slow.runtime.objects, 'swap', 'stores/');
  const flushing = slow.api.store().flush();
  await reached;
  expect(await whereIs(other.runtime, SECRET)).toContainEqual(expect.stringMatching(/^base.*\.lance$/));
  await erase(store, SECRET);
  wake();
  await flushing;

  expect(await (await drain(env)).ids()).toEqual(idsOf(batches.flat()));
  expect(await whereIs(other.runtime, SECRET)).toEqual([]);
  expect(await verifyStore(env, 'run')).toMatchObject({ records: 8, problems: [] });
});

test('a backlog takes the ids that a rewind has freed, drops what is erased, and can be copied', async () => {
  const { env, other, store } = await start();
  for (const batch of backlog('old')) await store.add(batch);
  await store.require(200, 'POST', '/rewind', { json: { to: 0 } });
  await erase(store, 'rollout-of-3-1');
  const again = backlog('new');
  for (const batch of again) await store.add(batch);
  await store.flush();
  expect(await storedKeys(env, 'generations/')).not.toContainEqual(expect.stringContaining('.lance'));
  expect(other.events).toContain('erased_rows_dropped');

  const copy = { ...env, ROLLOUT_STORAGE_URI: newFolder() };
  await copyBetween(env, 'run', env.ROLLOUT_STORAGE_URI, copy.ROLLOUT_STORAGE_URI);
  const copied = (await startInstance(copy)).api.store();
  expect((await copied.list()).records).toMatchObject(again.flat().slice(0, -1));
  expect((await copied.list({ as_of: 8 })).records).toMatchObject(backlog('old').flat().slice(0, -1));
  expect(await verifyStore(copy, 'run')).toMatchObject({ records: 7, problems: [] });
});

test('a backlog that meets a damaged table halfway goes around it, and an erasure waits for what is held', async () => {
  const { env, slow, store } = await start();
  await store.add([withPayload], { flush: true });
  await store.cleanup();
  const data = (await storedKeys(env, 'base/')).filter((key) => key.includes('/data/'));
  await slow.runtime.objects.delete(data);
  const batches = backlog('kept');
  for (const batch of batches.toSpliced(3, 0, [withPayload])) await store.add(batch);
  const cold = slow.api.store();
  await cold.flush();
  expect(await cold.observe()).toMatchObject({ unflushed_rows: 1, damaged_tables: [{ from: 0, until: 1 }] });

  await erase(cold, 'unknown');
  await cold.cleanup();
  await repairStore(env, 'run');
  const drained = await drain(env);
  expect(await drained.ids()).toEqual([...idsOf(batches.flat()), 'live']);
  expect(await payloadOf(drained, 'live')).toBe('payload');
});

test('a cleanup that gets through only part of the WAL settles no erasure', async () => {
  const { env, slow, other, store } = await start({ sealSegments: 1 });
  const { reached, wake } = stall(slow.runtime.objects, 'swap', 'stores/');
  const erasing = erase(slow.api.store(), 'unknown');
  await reached;
  for (const one of [record('first'), withPayload]) await store.add([one]);
  wake();
  await erasing;
  expect(await cleanup(await other.open(), deadlineIn(other.runtime.clock, 0))).toMatchObject({ sealedRows: 1 });

  const drained = await drain(env);
  expect(await drained.ids()).toEqual(['first', 'live']);
  expect(await payloadOf(drained, 'live')).toBe('payload');
});

test('an erasure is not finished while storage is too busy to delete its segment', async () => {
  const env = folderBackend.newEnv({ ROLLOUT_GC_GRACE_SECS: '0' });
  const { api, runtime } = await startInstance(env);
  const [store, { objects }] = [await api.createStore(), runtime];
  const remove = objects.delete.bind(objects);
  objects.delete = (keys) =>
    keys[0]?.startsWith('wal/') ? Promise.reject(new RolloutStoreError('OVERLOADED', 'slow down')) : remove(keys);
  await store.add([record('leak', { content: SECRET })]);
  await erase(store, 'rollout-of-leak');
  expectRefusal(await store.send('POST', '/cleanup'), 'OVERLOADED');
  expect(await store.observe()).toMatchObject({ pending_erasures: 1 });

  objects.delete = remove;
  await store.cleanup();
  expect(await store.observe()).toMatchObject({ pending_erasures: 0 });
  expect(await whereIs(runtime, SECRET)).toEqual([]);
});

test('an erasure that stalls until its pending sign is swept puts another, so that cleanup still comes', async () => {
  const { env, slow, other, store } = await start();
  await store.add([record('leak', { content: SECRET }), record('kept')]);
  await drain(env, other);
  const { reached, wake } = stall(slow.runtime.objects, 'swap', 'stores/');
  // By position, since an erasure by rollout searches again, and so would put another sign in any case.
  const erasing = slow.api.store().require(200, 'POST', '/erase', { json: { before: 1 } });
  await reached;
  await drain(env, other);
  expect(await findWork(other.runtime, 'cleanup')).toEqual([]);
  wake();
  await erasing;

  await drain(env, other);
  expect(await whereIs(other.runtime, SECRET)).toEqual([]);
  expect(await verifyStore(env, 'run')).toMatchObject({ records: 1, problems: [] });
});

test('a seal that has taken a late segment of an earlier era starts again once the erasure settles', async () => {
  const env = folderBackend.newEnv({ ROLLOUT_GC_GRACE_SECS: '0' });
  const [writer, cleaner, sealer] = [await startInstance(env), await startInstance(env), await startInstance(env)];
  const store = await cleaner.api.createStore();
  const segment = stall(writer.runtime.objects, 'put', 'wal/');
  const adding = writer.api.store().add([withPayload]);
  await segment.reached;
  await erase(store, 'unknown');

  // The segment lands between the cleanup's seal and its commit, and its add does not yet see the new era.
  const settling = stall(cleaner.runtime.objects, 'swap', 'stores/');
  const cleaning = store.cleanup();
  await settling.reached;
  const eraCheck = stall(writer.runtime.objects, 'getTagged', 'stores/');
  segment.wake();
  await eraCheck.reached;
  const table = stall(sealer.runtime.tables, 'write', 'generations/');
  const flushing = sealer.api.store().flush();
  await table.reached;
  settling.wake();
  await cleaning;
  expect(await storedKeys(env, 'blobs/')).toEqual([]);

  table.wake();
  await flushing;
  eraCheck.wake();
  await adding;
  expect(await payloadOf(await drain(env), 'live')).toBe('payload');
});

test('a cleanup that rewrites only some of the tables settles no erasure', async () => {
  const env = folderBackend.newEnv({ ROLLOUT_GC_GRACE_SECS: '0' });
  const { api, runtime, open } = await startInstance(env);
  const store = await api.createStore();
  for (const at of range(3)) {
    await store.add([record(`leak-${at}`, { rollout_id: 'leak', content: SECRET }), record(`kept-${at}`)]);
    await store.cleanup();
  }
  await erase(store, 'leak');
  await cleanup(await open(), deadlineIn(runtime.clock, 0));
  expect(await whereIs(runtime, SECRET)).not.toEqual([]);
  expect(await store.observe()).toMatchObject({ pending_erasures: 1 });
});
