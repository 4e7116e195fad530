import { expect, test } from 'vitest';
import { verifyStore } from '../../infra/local/verify.ts';
import { ALL_ROUTES } from '../../lib/http/routes/all.ts';
import { listAll } from '../../lib/storage/object-store.ts';
import { copyStore } from '../../lib/store/copy/copy.ts';
import { type Instance, startInstance } from '../faults/instance.ts';
import { drain } from '../faults/outcome.ts';
import { whereIs } from '../hiding/search.ts';
import { describeBackends, folderBackend, storedKeys } from '../support/backends.ts';
import { range, record } from '../support/records.ts';
import { expectRefusal } from '../support/refusal.ts';

const MIB = 1024 * 1024;

type Info = { config?: unknown; tags: string[] };

const create = ({ api }: Instance, more: object) =>
  api.require(201, 'POST', '/rollouts', { json: { name: 'run', ...more } });
const patch = ({ api }: Instance, json: object) => api.store().require<Info>(200, 'PATCH', '', { json });
const info = ({ api }: Instance) => api.store().require<Info>(200, 'GET', '');
const configKeys = async ({ runtime }: Instance) =>
  (await listAll(runtime.objects, 'base/')).map(({ key }) => key).filter((key) => key.endsWith('.config'));

async function started(more: object = {}) {
  const env = folderBackend.newEnv();
  const instance = await startInstance(env);
  await create(instance, more);
  return { env, instance, store: instance.api.store() };
}

/** Runs `between` once, just before the first write of a manifest. */
async function interrupted(
  env: Parameters<typeof startInstance>[0],
  between: () => Promise<unknown>,
): Promise<Instance> {
  const instance = await startInstance(env);
  const { objects } = instance.runtime;
  const swap = objects.swap.bind(objects);
  objects.swap = async (...given) => {
    objects.swap = swap;
    await between();
    return swap(...given);
  };
  return instance;
}

describeBackends('changes to a config and tags at one time', (backend) => {
  test('lose nothing, and no record either', async () => {
    const env = backend.newEnv();
    const instances = [await startInstance(env), await startInstance(env)] as const;
    await create(instances[0], { config: { first: true }, tags: ['old'] });
    const change = async (nth: number) => {
      const instance = instances[nth % 2] as Instance;
      await Promise.all([
        patch(instance, { merge_config: { [`key${nth}`]: nth }, add_tags: [`merged${nth}`] }),
        patch(instance, { add_tags: [`tag${nth}`], remove_tags: ['old'] }),
        instance.api.store().add([record(`r${nth}`)], { flush: true }),
      ]);
    };
    await Promise.all(range(4).map(change));
    const { config, tags } = await info(instances[1]);
    expect(config).toEqual({ first: true, key0: 0, key1: 1, key2: 2, key3: 3 });
    expect(tags.sort()).toEqual(['merged', 'tag'].flatMap((name) => range(4).map((nth) => name + nth)));
    expect(await verifyStore(env, 'run')).toMatchObject({ ok: true, records: 4 });
  });
});

test('a change that is overtaken applies to what overtook it', async () => {
  const { env, instance } = await started({ config: { a: 1 } });
  const slow = await interrupted(env, () => patch(instance, { merge_config: { b: 2 }, add_tags: ['quick'] }));
  const expected = { config: { a: 1, b: 2, c: 3 }, tags: ['quick', 'slow'] };
  expect(await patch(slow, { merge_config: { c: 3 }, add_tags: ['slow'] })).toMatchObject(expected);
  expect(await info(instance)).toMatchObject(expected);
});

test('a config comes back digit for digit, and outlasts rewinds and cleanups', async () => {
  const { env, instance, store } = await started();
  const config = '{"lr":1.0,"seed":18446744073709551615,"none":null,"__proto__":{"é":[1e-06]}}';
  await store.require(200, 'PATCH', '', { body: `{"config": ${config}}` });
  await store.require(200, 'PATCH', '', { body: '{"merge_config": {"clip": Infinity}}' });
  await store.add([record('a', { step: 1 })]);
  await store.rewind({ step: 0 });
  await drain(env, instance);
  expect(await (await fetch(store.baseUrl)).text()).toContain(`"config":${config.slice(0, -1)},"clip":"Infinity"}}`);
  expect(await store.require(200, 'GET', '?config=false')).not.toHaveProperty('config');
});

test('a config may have 1 MiB, none of which is in the manifest', async () => {
  const { instance, store } = await started({ config: 'x'.repeat(MIB - 2) });
  expect((await instance.runtime.objects.head('stores/run.json'))?.bytes).toBeLessThan(1000);
  expect((await info(instance)).config).toHaveLength(MIB - 2);
  const config = 'é'.repeat(MIB / 2);
  expectRefusal(await instance.api.send('POST', '/rollouts', { json: { name: 'b', config } }), 'TOO_LARGE', 'config');
  await patch(instance, { config: { a: 'x'.repeat(MIB / 2) } });
  expectRefusal(await store.send('PATCH', '', { json: { merge_config: { b: 'x'.repeat(MIB / 2) } } }), 'TOO_LARGE');
});

test('a bad change is refused whole', async () => {
  const { env, instance, store } = await started({ config: [1], tags: range(32).map(String) });
  const [before, keys] = [await info(instance), await storedKeys(env)];
  for (const [json, mention] of [
    [{ config: 2, add_tags: ['more'] }, '33 tags'],
    [{ merge_config: { a: 1 }, tags: [] }, 'not an object'],
    [{ config: {}, merge_config: [1] }, 'merge_config: expected an object'],
    [{ add_tags: ['a'], remove_tags: ['a'] }, 'keep one'],
    [{ tags: 'a' }, 'a list of tags'],
    [{ config: 2, if_attempt: 1 }, 'only in attempt 0'],
    [{ config: 2, name: 'other' }, 'unknown key "name"'],
    ...['', 'a,b', 'a\n', '\ud800', 'é'.repeat(33), 7].map((tag) => [{ tags: [tag] }, 'tags.0'] as const),
  ] as const)
    expectRefusal(await store.send('PATCH', '', { json }), 'INVALID_REQUEST', mention);
  expect([await info(instance), await storedKeys(env)]).toEqual([before, keys]);
});

test('a change for an attempt that has ended is fenced, even if the rewind overtakes it', async () => {
  const { env, instance, store } = await started();
  const slow = await interrupted(env, () => store.rewind({ step: 0 }));
  const reply = await slow.api.store().send('PATCH', '', { json: { config: 1, if_attempt: 0 } });
  expectRefusal(reply, 'FENCED', 'attempt 0');
  expect(await info(instance)).toMatchObject({ config: null });
});

test('the schedule removes a config that was replaced, and a change that is repeated writes nothing', async () => {
  const { env, instance } = await started({ config: { key: 'sk-leaked' } });
  await patch(instance, { config: { key: null } });
  const keys = await storedKeys(env);
  await patch(instance, { config: { key: null }, tags: [] });
  expect(await storedKeys(env)).toEqual(keys);
  // It is by this that the schedule finds the store.
  expect(keys.filter((key) => key.endsWith('.pending'))).toHaveLength(1);
  await drain(env, instance);
  expect(await whereIs(instance.runtime, 'sk-leaked')).toEqual([]);
  expect(await info(instance)).toMatchObject({ config: { key: null } });
});

test('a store of a name that is used again inherits nothing, and a purge takes the old config', async () => {
  const { instance, store } = await started({ config: { a: 1 }, tags: ['old'] });
  await store.require(204, 'DELETE', '');
  expect(await create(instance, {})).toMatchObject({ config: null, tags: [] });
  expect(await info(instance)).toMatchObject({ config: null, tags: [] });
  await store.require(200, 'POST', '/purge');
  expect(await configKeys(instance)).toEqual([]);
});

test('the config of a creation that lost its race is deleted', async () => {
  const env = folderBackend.newEnv();
  const quick = await startInstance(env);
  const slow = await interrupted(env, () => create(quick, { config: 'quick' }));
  expectRefusal(await slow.api.send('POST', '/rollouts', { json: { name: 'run', config: 'slow' } }), 'ALREADY_EXISTS');
  expect(await configKeys(quick)).toHaveLength(1);
  expect(await info(quick)).toMatchObject({ config: 'quick' });
});

test('a damaged config is reported and never served or copied, stops no write, and can be set again', async () => {
  const { env, instance, store } = await started({ config: { lr: 1 } });
  const [key = ''] = await configKeys(instance);
  await instance.runtime.objects.put(key, Buffer.from('{"lr":2}'));
  expectRefusal(await store.send('GET', ''), 'INTERNAL', 'set the whole config again');
  expect(await verifyStore(env, 'run')).toMatchObject({ ok: false, problems: [{ uri: expect.stringContaining(key) }] });
  const target = await startInstance(folderBackend.newEnv());
  await expect(copyStore(instance.runtime, target.runtime, 'run')).rejects.toThrow(key);
  await store.add([record('a')]);
  await store.cleanup();
  expect(instance.events).toContain('file_damaged');
  expect(await store.require(200, 'GET', '?config=false')).toMatchObject({ version: 1 });
  await patch(instance, { config: { lr: 1 } });
  expect(await verifyStore(env, 'run')).toMatchObject({ ok: true });
});

test('a copy has the config and tags, follows their changes, and never overwrites its own', async () => {
  const { instance: source } = await started({ config: { lr: 1 }, tags: ['a'] });
  const [target, stale] = [await startInstance(folderBackend.newEnv()), await startInstance(folderBackend.newEnv())];
  const copy = (from = source, to = target) => copyStore(from.runtime, to.runtime, 'run');
  await copy(source, stale);
  await copy();
  expect(await copy()).toMatchObject({ sent_files: 0, deleted_files: 0 });
  await patch(source, { config: { lr: 2 }, add_tags: ['b'] });
  expect(await copy()).toMatchObject({ sent_files: 1, deleted_files: 1 });
  expect(await info(target)).toMatchObject({ config: { lr: 2 }, tags: ['a', 'b'] });

  await expect(copy(stale)).rejects.toThrow('has a config or tags that the source lacks');
  await patch(target, { add_tags: ['own'] });
  await patch(source, { add_tags: ['c'] });
  await expect(copy()).rejects.toThrow('has a config or tags that the source lacks');
  await patch(source, { tags: ['a', 'b', 'own'] });
  await copy();
  await patch(source, { config: null });
  await copy();
  expect([(await info(target)).config, await configKeys(target)]).toEqual([null, []]);
});

test('an unknown key in the body of any route is a 400, and nothing is done', async () => {
  const { env, instance } = await started();
  await instance.api.store().add([record('a')]);
  const keys = await storedKeys(env);
  // A tokenizer is another program's file.
  const routes = ALL_ROUTES.filter(({ method, path }) => method !== 'GET' && !path.endsWith('/tokenizer'));
  for (const { method, path } of routes) {
    const reply = await instance.api.send(method, path.replace('{name}', 'run'), { json: { dry_rum: true } });
    expectRefusal(reply, 'INVALID_REQUEST', '"dry_rum"');
  }
  expect(await storedKeys(env)).toEqual(keys);
});
