import { expect, test } from 'vitest';
import { encodeManifest } from '../../lib/format/manifest.ts';
import { folderBackend, openObjects, storedKeys } from '../support/backends.ts';
import { record, records } from '../support/records.ts';
import { expectRefusal } from '../support/refusal.ts';
import { serveStore } from '../support/serve.ts';

/** A store of one generation, whose manifest a later release has changed. */
async function changedBy(change: (manifest: { tables: object[] }) => object) {
  const env = folderBackend.newEnv();
  const [store, objects] = [await serveStore(env), openObjects(env)];
  const read = async () => JSON.parse(Buffer.from((await objects.get('stores/run.json')) ?? []).toString());
  await store.add(records('a', 1), { flush: true });
  const { checksum: _, ...manifest } = await read();
  await objects.put('stores/run.json', encodeManifest({ ...manifest, ...change(manifest) }));
  return { env, store, read };
}

test('a reader feature that is not known closes the store, with an error that names it', async () => {
  const { store } = await changedBy(() => ({ format: 2, readerFeatures: ['holograms'], tables: 'of another shape' }));
  for (const [method, path] of [
    ['GET', '/records'],
    ['GET', '/observe'],
    ['POST', '/cleanup'],
  ] as const)
    expectRefusal(await store.send(method, path), 'INTERNAL', 'holograms', 'cannot read', 'Upgrade');
});

test('a writer feature that is not known leaves reads and adds, and refuses every change', async () => {
  const { env, store, read } = await changedBy(() => ({ format: 2, writerFeatures: ['holograms'] }));
  await store.add(records('b', 1));
  const [keys, manifest] = [await storedKeys(env), await read()];
  const changes = { '/flush': undefined, '/cleanup': undefined, '/rewind': { to: 0 }, '/erase': { before: 1 } };
  for (const [path, json] of Object.entries(changes))
    expectRefusal(await store.send('POST', path, { json }), 'INTERNAL', 'holograms', 'cannot change');
  expect([await storedKeys(env), await read(), await store.ids()]).toEqual([keys, manifest, ['a-0']]);
});

test('keys that are not known outlast a commit, and a store gains a feature only when it uses it', async () => {
  const { store, read } = await changedBy(({ tables }) => ({ hint: [1], tables: [{ ...tables[0], colour: 'red' }] }));
  await store.add(records('b', 1), { flush: true });
  expect(await read()).toMatchObject({ hint: [1], tables: [{ colour: 'red' }, {}] });
  await store.cleanup();
  expect(await read()).toMatchObject({ hint: [1] });
  expect(await read()).not.toHaveProperty('readerFeatures');
  await store.add([record('c', { group_id: 'g' })]);
  await store.require(200, 'POST', '/rewind', { json: { to: 2 } });
  expect(await read()).toMatchObject({ hint: [1], readerFeatures: ['field:group_id', 'hidden-positions'] });
});

test("a write's status counts its own conflicting records", async () => {
  const store = await serveStore(folderBackend.newEnv());
  const other = { content: 'other' };
  const batches = [records('a', 3), [...records('a', 2, other), record('b')], [record('a-0'), record('b', other)]];
  const tokens: string[] = [];
  for (const batch of batches) tokens.push((await store.add(batch)).write_token);
  const statuses = () => Promise.all(tokens.map((token) => store.require(200, 'GET', `/writes/${token}`)));
  expect(await statuses()).toEqual(batches.map(() => ({ state: 'durable', conflicting_rows: 0 })));
  await store.flush();
  expect(await statuses()).toEqual([0, 2, 1].map((conflicting_rows) => ({ state: 'visible', conflicting_rows })));
});
