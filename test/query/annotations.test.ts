import { describe, expect, onTestFinished, test } from 'vitest';
import { RolloutStore } from '../../lib/index.ts';
import { ANNOTATION } from '../../lib/record/rollout-fields.ts';
import type { StoreApi } from '../support/api.ts';
import { folderBackend } from '../support/backends.ts';
import { expectRefusal } from '../support/refusal.ts';
import { serveStore } from '../support/serve.ts';

let count = 0;
const turn = (rollout_id: string, more: object = {}) => ({
  id: `turn-${count++}`,
  rollout_id,
  step: 1,
  problem_id: 'p',
  content: 'hello',
  ...more,
});
const note = (rollout_id: string, fields: object) => ({ id: `note-${count++}`, rollout_id, ...ANNOTATION, ...fields });

/** Each list is sealed by itself. */
async function storeWith(...adds: object[][]): Promise<StoreApi> {
  const store = await serveStore(folderBackend.newEnv({ ROLLOUT_GC_GRACE_SECS: '0' }));
  for (const records of adds) await store.add(records as never, { flush: true });
  return store;
}

const groups = async (store: StoreApi, query: object = {}) =>
  (await store.read('groups', { size: 2, ...query })).map(({ completed_at, surplus, rollouts }) => [
    surplus ? 'surplus' : completed_at,
    ...rollouts.map(({ rollout_id, reward }) => `${rollout_id}=${reward}`),
  ]);
const erase = (store: StoreApi, json: object) => store.require(200, 'POST', '/erase', { json });

describe('a group', () => {
  test('has the current rewards, and no excluded rollout unless where names include_in_training', async () => {
    const store = await storeWith(
      [turn('a', { reward: 1 }), turn('b', { reward: 1 })],
      [note('a', { reward: 0, include_in_training: false })],
    );
    expect(await groups(store)).toEqual([[1, 'b=1']]);
    expect(await groups(store, { where: { include_in_training: { in: [false, null] } } })).toEqual([[1, 'a=0', 'b=1']]);
    expect(await groups(store, { as_of: 2 })).toEqual([[1, 'a=1', 'b=1']]);
  });

  test('that a trainer waits for has an exclusion that was acknowledged and not flushed', async () => {
    const store = await storeWith([turn('a', { reward: 1 }), turn('b', { reward: 1 })]);
    await store.add([note('a', { include_in_training: false })]);
    expect(await groups(store, { wait: 0 })).toEqual([[1, 'b=1']]);
  });

  test('waits for rollouts that are under way, whatever rewards their turns carry', async () => {
    const store = await storeWith(
      ['a', 'b'].map((id) => turn(id, { reward: 0.1, done: false })),
      [turn('a', { reward: 1, done: true })],
    );
    expect(await groups(store)).toEqual([]);
    expect(await groups(store, { incomplete: true })).toEqual([[null, 'a=1', 'b=null']]);
    expect(await store.read('stats')).toMatchObject([{ rollouts: 1, unrewarded: 0, reward: { mean: 1 } }]);
    await store.add([{ id: 'end', rollout_id: 'b', done: true }, note('b', { reward: 0, done: true })], {
      flush: true,
    });
    expect(await groups(store)).toEqual([[3, 'a=1', 'b=0']]);
  });

  test.for([['a'], ['b']])('comes once, at one position, although %s is erased and replaced', async ([erased]) => {
    const store = await storeWith([turn('a', { reward: 1 })], [turn('b', { reward: 0 })]);
    await erase(store, { rollout_ids: [erased] });
    await store.add([turn('c', { reward: 1 })], { flush: true });
    for (const _ of ['hidden', 'removed']) {
      expect(await groups(store)).toEqual([[1, erased === 'a' ? 'b=0' : 'a=1']]);
      expect(await groups(store, { from: 2 })).toEqual([]);
      expect(await groups(store, { incomplete: true })).toEqual([['surplus', 'c=1']]);
      await store.cleanup();
    }
  });

  test('comes once although its first member is erased by position', async () => {
    const store = await storeWith(['a', 'b', 'c'].map((id) => turn(id, { reward: 1 })));
    await erase(store, { before: 1 });
    expect(await groups(store)).toEqual([[1, 'b=1']]);
  });

  test('that was not yet complete has room for a replacement', async () => {
    const store = await storeWith([turn('a', { reward: 1 })]);
    await erase(store, { rollout_ids: ['a'] });
    await store.add([turn('b', { reward: 1 }), turn('c', { reward: 1 })], { flush: true });
    expect(await groups(store)).toEqual([[2, 'b=1', 'c=1']]);
  });

  test('is whole when its step is run again after its members were erased', async () => {
    const store = await storeWith([turn('a', { reward: 1 }), turn('b', { reward: 1 })]);
    await erase(store, { rollout_ids: ['a', 'b'] });
    await store.rewind({ step: 1 });
    await store.add([turn('c', { reward: 1 }), turn('d', { reward: 1 })], { flush: true });
    expect(await groups(store)).toEqual([[4, 'c=1', 'd=1']]);
  });

  test('lists a rollout that came after it was full among the incomplete', async () => {
    const store = await storeWith(['a', 'b', 'late'].map((id) => turn(id, { reward: 1 })));
    expect(await groups(store)).toEqual([[1, 'a=1', 'b=1']]);
    expect(await groups(store, { incomplete: true })).toEqual([['surplus', 'late=1']]);
  });
});

describe('a rollout', () => {
  test('is not excluded by a masked turn, nor taken back by a later turn', async () => {
    const store = await storeWith([
      turn('masked', { include_in_training: false, exclude_reason: 'a tool' }),
      turn('masked', { reward: 1 }),
      turn('out', { reward: 1, include_in_training: false }),
      turn('out', { sequence_order: 1, include_in_training: true }),
    ]);
    expect(await store.read('trajectories', { columns: 'include_in_training,exclude_reason' })).toEqual([
      { rollout_id: 'masked', position: 0 },
      { rollout_id: 'out', position: 2, include_in_training: false },
    ]);
  });

  test('has its step, its group and its metadata although its grade was sealed first', async () => {
    const store = await storeWith([{ id: 'early', rollout_id: 'a', reward: 1 }], [turn('b', { reward: 0 })]);
    expect(await groups(store, { size: 1 })).toEqual([[1, 'b=0']]);
    await store.add([turn('a', { metadata: { env: 'sums' } })], { flush: true });
    expect(await groups(store, { where: { step: 1 } })).toEqual([[2, 'a=1', 'b=0']]);
    expect(await store.read('stats', { where: { step: 1, 'metadata.env': 'sums' } })).toMatchObject([
      { key: 1, rollouts: 1 },
    ]);
    expect(await store.read('stats')).toMatchObject([{ key: 1, rollouts: 2, groups: 1 }]);
  });

  test('has its records in the order in which they came, where sequence_order does not say', async () => {
    const store = await storeWith(['z', 'm', 'a'].map((id) => turn('r', { id, reward: 1 })));
    const expected = { records: [{ id: 'z' }, { id: 'm' }, { id: 'a' }] };
    expect(await store.require(200, 'GET', '/trajectories/r')).toMatchObject(expected);
    expect(await store.read('groups', { size: 1 })).toMatchObject([{ rollouts: [expected] }]);
  });

  test("keeps the grader of its reward and its own tokens when it is labelled, and a judge's words are no text of it", async () => {
    const store = await storeWith(
      [turn('a', { reward: 1, grader_id: 'tests', content: 'sys.exit', output_tokens: [1] }), turn('b', { reward: 1 })],
      ['a', 'b'].map((id) =>
        note(id, { grader_id: 'judge', metrics: { hacked: 0 }, content: 'no sys.exit', output_tokens: [1, 2] }),
      ),
    );
    expect(await store.read('stats', { by: 'grader_id' })).toMatchObject([
      { key: 'tests', output_tokens_mean: 1 },
      { key: null },
    ]);
    const hits = async (key: string) =>
      (await store.read('trajectories', { where: { any: { [key]: { contains: 'sys.exit' } } } })).length;
    expect([await hits('text'), await hits('notes')]).toEqual([1, 2]);
  });
});

describe('stats', () => {
  test('count labels on unrewarded rollouts, and can be by a label', async () => {
    const store = await storeWith(
      [turn('a', { reward: 1 }), turn('b'), turn('c', { step: 2 }), turn('d', { step: 3 })],
      [
        note('a', { metrics: { hacked: 0 } }),
        note('b', { metrics: { hacked: 1 } }),
        note('c', { metrics: { hacked: 1 } }),
      ],
    );
    expect(await store.read('stats')).toMatchObject([
      { key: 1, rollouts: 1, unrewarded: 1, metrics: { hacked: { mean: 0.5, count: 2 } } },
      { key: 2, rollouts: 0, unrewarded: 1, reward: { mean: null }, metrics: { hacked: { mean: 1, count: 1 } } },
    ]);
    expect(await store.read('stats', { by: 'metrics.hacked' })).toMatchObject([
      { key: 0, rollouts: 1 },
      { key: 1, unrewarded: 2 },
    ]);
  });

  test('with count_all have a row for every key, and no reward of a rollout that is under way', async () => {
    const store = await storeWith([
      turn('a', { reward: 1 }),
      turn('b', { reward: 9, done: false }),
      turn('c', { step: 2 }),
    ]);
    expect(await store.read('stats')).toMatchObject([{ key: 1, rollouts: 1, unrewarded: 0 }]);
    expect(await store.read('stats', { count_all: true })).toMatchObject([
      { key: 1, rollouts: 1, unrewarded: 1, reward: { mean: 1 } },
      { key: 2, rollouts: 0, unrewarded: 1 },
    ]);
  });

  test('take filters as where, and "" as a value', async () => {
    const store = await storeWith(
      [turn('a', { stop_reason: '' }), turn('b', { stop_reason: 'stop', reward: 0 })],
      [note('a', { reward: 1 })],
    );
    for (const filters of [{ reward: { gte: 1 } }, { stop_reason: '' }])
      expect(await store.read('stats', { filters })).toMatchObject([{ rollouts: 1, reward: { mean: 1 } }]);
    for (const path of ['/stats', '/trajectories', '/groups?size=1'])
      expectRefusal(
        await store.send('GET', path, { query: { filters: { role: 'tool' } } }),
        'INVALID_REQUEST',
        'where.any',
      );
  });
});

test('the library refuses a misspelt option', async () => {
  const store = await RolloutStore.open({ name: 'run', env: folderBackend.newEnv() });
  onTestFinished(() => store.close());
  const refusal = (name: string) => ({ code: 'INVALID_REQUEST', message: expect.stringContaining(`"${name}"`) });
  await expect(store.list({ filter: { step: 1 } })).rejects.toMatchObject(refusal('filter'));
  await expect(store.batches({ limit: 1 }).next()).rejects.toMatchObject(refusal('limit'));
  await expect(store.add([turn('a')], { flsh: true })).rejects.toMatchObject(refusal('flsh'));
  await expect(store.rewind({ step: 1, dryRun: true })).rejects.toMatchObject(refusal('dryRun'));
  await expect(RolloutStore.open({ name: 'run', url: '.' })).rejects.toMatchObject(refusal('url'));
});
