import { describe, expect, onTestFinished, test } from 'vitest';
import { verifyStore } from '../../infra/local/verify.ts';
import { RolloutStore } from '../../lib/index.ts';
import { ANNOTATION } from '../../lib/record/rollout-fields.ts';
import { startInstance } from '../faults/instance.ts';
import type { StoreApi } from '../support/api.ts';
import { folderBackend, openObjects, storedKeys } from '../support/backends.ts';
import { range } from '../support/records.ts';
import { expectRefusal } from '../support/refusal.ts';
import { serveStore } from '../support/serve.ts';

const FLUSH = { flush: true };
const turn = (rollout_id: string, step: number, more: object = {}) => ({
  id: rollout_id,
  rollout_id,
  step,
  content: 'hello',
  reward: 1,
  ...more,
});
const note = (id: string, rollout_id: string, fields: object = {}) => ({ id, rollout_id, ...ANNOTATION, ...fields });
const steps = (label: string, from: number, to: number) =>
  range(to - from + 1).map((nth) => turn(`${label}${from + nth}`, from + nth));
const rolloutIds = async (store: StoreApi) => (await store.read('trajectories')).map(({ rollout_id }) => rollout_id);
const newStore = () => serveStore(folderBackend.newEnv());

/** Runs `meanwhile` just before each of this instance's first PUTs of such a key. */
function before({ runtime: { objects } }, isKey: RegExp, meanwhile: () => Promise<unknown>, times = 1): void {
  const put = objects.put.bind(objects);
  let left = times;
  objects.put = async (key: string, body: Uint8Array) => {
    if (isKey.test(key) && left-- > 0) await meanwhile();
    return put(key, body);
  };
}

describe('a rewind keeps or hides whole rollouts', () => {
  test('by step, it keeps the labels, regrades, exclusions and slow rollouts of the earlier steps', async () => {
    const store = await newStore();
    await store.add([turn('a', 1), turn('b', 1), turn('gone', 2), turn('slow', 1)]);
    await store.add([
      note('label', 'a', { metrics: { hacked: 1 }, reward: 0 }),
      note('out', 'b', { include_in_training: false }),
      note('of-gone', 'gone', { reward: 0 }),
    ]);
    expect(await store.rewind({ step: 2 })).toMatchObject({ hidden_rows: 2 });
    expect(await store.read('trajectories')).toMatchObject([
      { rollout_id: 'a', reward: 0, metrics: { hacked: 1 } },
      { rollout_id: 'b', include_in_training: false },
      { rollout_id: 'slow' },
    ]);
  });

  test('by version, it keeps later annotations, and hides a rollout that has gained a turn', async () => {
    const store = await newStore();
    const { version } = await store.add([turn('whole', 1), turn('open', 1)], FLUSH);
    await store.add([turn('open', 1, { id: 'second' }), note('label', 'whole'), turn('later', 1)]);
    await store.rewind({ to: version });
    expect(await store.ids()).toEqual(['whole', 'label']);
  });

  test('a grade that came before its rollout goes with it', async () => {
    const store = await newStore();
    await store.add([note('early', 'a', { reward: 1 })], FLUSH);
    await store.add([turn('a', 5)]);
    await store.rewind({ step: 5 });
    expect(await store.ids()).toEqual([]);
  });

  test('a record that is sealed between its search and its commit goes with its rollout', async () => {
    const env = folderBackend.newEnv();
    const [rewinder, store] = [await startInstance(env), await serveStore(env)];
    await store.add([turn('a', 1), turn('b', 2)]);
    before(rewinder, /\.attempts$/, () => store.add([note('kept', 'a'), note('raced', 'b')], FLUSH));
    await rewinder.api.store().rewind({ step: 2 });
    expect(await store.ids()).toEqual(['a', 'kept']);
  });

  test('writers that seal all the time cannot keep it from committing', async () => {
    const env = folderBackend.newEnv();
    const [rewinder, writer] = [await startInstance(env), await startInstance(env)];
    const store = await writer.api.createStore();
    const adds: Promise<unknown>[] = [];
    const seal = () =>
      new Promise((resolve) => {
        // A seal sleeps only when it has been asked to wait.
        const { sleep } = writer.runtime.clock;
        writer.runtime.clock.sleep = (ms) => sleep(ms).then(resolve);
        adds.push(store.add([turn(`busy-${adds.length}`, 0)], FLUSH).then(resolve));
      });
    before(rewinder, /\.attempts$/, seal, 100);
    expect(await rewinder.api.store().rewind({ step: 1 })).toMatchObject({ attempt: 1 });
    await Promise.all(adds);
    expect(await store.ids()).toHaveLength(adds.length);
  });
});

describe('a rewind can be undone', () => {
  test('by the version before it, and the labels that came meanwhile stay', async () => {
    const store = await newStore();
    await store.add(steps('s', 1, 3));
    const wrong = await store.rewind({ step: 2 });
    await store.add([note('label', 's1'), turn('s2', 2, { content: 'another' })]);
    expect(await store.rewind({ to: wrong.version - 1 })).toMatchObject({ hidden_rows: 1, restored_rows: 2 });
    expect((await store.list()).records.map(({ id, content }) => content ?? id)).toEqual([
      'hello',
      'hello',
      'hello',
      'label',
    ]);
  });

  test('a checkpoint of an abandoned attempt brings back the steps that led to it', async () => {
    const store = await newStore();
    await store.add(steps('first', 1, 6));
    await store.rewind({ step: 3, attempt: 0 });
    await store.add(steps('second', 3, 3));
    await store.rewind({ step: 7, attempt: 0 });
    await store.add(steps('third', 7, 8), FLUSH);
    expect(await rolloutIds(store)).toEqual([...steps('first', 1, 6), ...steps('third', 7, 8)].map(({ id }) => id));
    expect(await store.observe()).toMatchObject({ attempt: 2, row_count: 8 });
  });

  test('an id that was taken while its holder was hidden never shows twice', async () => {
    const env = folderBackend.newEnv();
    const store = await serveStore(env);
    await store.add(steps('s', 1, 2));
    await store.rewind({ step: 2 });
    await store.add([note('s2', 's1')]);
    await store.rewind({ step: 3, attempt: 0 });
    expect((await store.list()).records).toMatchObject([{ id: 's1' }, { id: 's2', rollout_id: 's2' }]);
    expect(await verifyStore(env, 'run')).toMatchObject({ problems: [] });
  });
});

describe('a worker that outlives its attempt is fenced', () => {
  test('its turns are a 409, and nothing of that add is stored', async () => {
    const store = await newStore();
    expect(await store.add([turn('a', 1)], { attempt: 0 })).toMatchObject({ attempt: 0 });
    await store.rewind({ step: 2 });
    const json = { records: [note('label', 'a'), turn('b', 2)] };
    expectRefusal(
      await store.send('POST', '/records', { json, query: { attempt: 0 } }),
      'FENCED',
      'attempt 0',
      'rejoin',
    );
    expectRefusal(await store.send('POST', '/records', { json, query: { attempt: 2 } }), 'FENCED', 'no such attempt');
    expect(await store.observe()).toMatchObject({ row_count: 1, unflushed_rows: 0 });
    expect(await store.add(json.records, { attempt: 1 })).toMatchObject({ attempt: 1 });
  });

  test('an add that raced the rewind and was acknowledged is listed under rejected', async () => {
    const env = folderBackend.newEnv();
    const [rewinder, store] = [await startInstance(env), await serveStore(env)];
    let token = '';
    before(rewinder, /\.attempts$/, async () => {
      token = (await store.add([turn('raced', 1)], { attempt: 0 })).write_token;
    });
    await rewinder.api.store().rewind({ step: 0 });
    await store.flush();
    expect(await store.observe()).toMatchObject({ row_count: 0, fenced_rows: 1, conflicting_rows: 0 });
    expect(await store.require(200, 'GET', `/writes/${token}`)).toMatchObject({ state: 'rejected', fenced_rows: 1 });
    // Erasing by position takes only what conflicted with an erased record.
    await store.require(200, 'POST', '/erase', { json: { before: 1 } });
    const { rejected } = await store.require(200, 'GET', '/rejected');
    expect(rejected).toMatchObject([{ kind: 'fenced', id: 'raced' }]);
    expect(await store.require(200, 'GET', rejected[0].url.replace(/.*\/rejected/, '/rejected'))).toMatchObject({
      record: turn('raced', 1),
    });
  });

  test('its grades reach the rollouts that it made, and no later one of the same id', async () => {
    const store = await newStore();
    await store.add(steps('s', 1, 2));
    await store.rewind({ step: 2 });
    await store.add([turn('s2', 2, { reward: 0.5 })]);
    const grades = [note('g1', 's1', { reward: 7 }), note('g2', 's2', { reward: 7 })];
    for (const _ of ['sent', 'sent again']) await store.add(grades, { attempt: 0, flush: true });
    expect(await store.read('trajectories')).toMatchObject([{ reward: 7 }, { reward: 0.5 }]);
    await store.rewind({ step: 3, attempt: 0 });
    expect(await store.read('trajectories')).toMatchObject(range(2).map(() => ({ reward: 7, num_records: 2 })));
  });

  test('a grader goes on grading new rollouts, even ahead of their turns', async () => {
    const store = await newStore();
    await store.add([turn('kept', 1)]);
    await store.rewind({ step: 2 });
    await store.add(
      ['kept', 'new'].map((id) => note(`grade-${id}`, id, { reward: 7 })),
      { attempt: 0, flush: true },
    );
    await store.add([turn('new', 2)], { attempt: 1, flush: true });
    expect(await store.read('trajectories')).toMatchObject([1, 2].map((step) => ({ step, reward: 7 })));
  });

  test('a rollout that has no turn, and that the store never had, is fenced by the seal', async () => {
    const store = await newStore();
    await store.rewind({ step: 0 });
    const json = { records: [{ id: 'a', rollout_id: 'a', step: 3, reward: 1 }] };
    expectRefusal(await store.send('POST', '/records', { json, query: { attempt: 0, flush: true } }), 'FENCED');
    expect(await store.ids()).toEqual([]);
  });

  test('the library holds its attempt until it rejoins', async () => {
    const env = folderBackend.newEnv();
    const open = async () => {
      const opened = await RolloutStore.open({ name: 'run', env });
      onTestFinished(() => opened.close());
      return opened;
    };
    const [worker, trainer] = [await open(), await open()];
    await worker.add([turn('a', 1)]);
    await trainer.add([turn('b', 1)]);
    await trainer.rewind({ step: 2 });
    await trainer.add([turn('c', 2)]);
    await expect(worker.add([turn('d', 2)])).rejects.toMatchObject({ code: 'FENCED' });
    await expect(worker.add([note('grade', 'd', { reward: 0 })])).rejects.toMatchObject({ code: 'FENCED' });
    expect(await worker.rejoin()).toBe(1);
    expect(await worker.add([turn('e', 2)], FLUSH)).toMatchObject({ attempt: 1, visible: true });
  });
});

test('a label of a hidden rollout makes no rollout of its own, and comes back with it', async () => {
  const store = await newStore();
  await store.add(steps('s', 1, 2));
  await store.rewind({ step: 2 });
  await store.add(
    [note('label', 's2', { metrics: { hacked: 1 } }), { id: 'grade', rollout_id: 's2', step: 2, reward: 0 }],
    FLUSH,
  );
  expect(await rolloutIds(store)).toEqual(['s1']);
  expect(await store.observe()).toMatchObject({ row_count: 1 });
  await store.rewind({ to: 2 });
  expect(await store.read('trajectories')).toMatchObject([{}, { rollout_id: 's2', metrics: { hacked: 1 } }]);
});

test('the manifest does not grow with rewinds, and cleanup keeps one file of them', async () => {
  const env = folderBackend.newEnv({ ROLLOUT_GC_GRACE_SECS: '0' });
  const [store, objects] = [await serveStore(env), openObjects(env)];
  await store.add(range(40).map((nth) => turn(`r${nth}`, nth % 2)));
  const sizeAfter = async (rewinds: number) => {
    for (const nth of range(rewinds)) await store.rewind({ step: 1 + (nth % 2), attempt: 0 });
    await store.cleanup();
    return (await objects.get('stores/run.json')).length;
  };
  const first = await sizeAfter(2);
  expect(await sizeAfter(20)).toBeLessThan(first + 20);
  expect((await storedKeys(env)).filter((key) => key.endsWith('.attempts'))).toHaveLength(1);
});

test('a damaged file of rewinds is an error that names it, and never shows what they hid', async () => {
  const env = folderBackend.newEnv();
  const store = await serveStore(env);
  await store.add(steps('s', 1, 2));
  await store.rewind({ step: 2 });
  const [key] = (await storedKeys(env)).filter((name) => name.endsWith('.attempts'));
  await openObjects(env).put(key, Buffer.from('other'));
  expectRefusal(await (await startInstance(env)).api.store().send('GET', '/records'), 'INTERNAL', key, 'from a copy');
  expect(await verifyStore(env, 'run')).toMatchObject({ ok: false, problems: [{ kind: 'damaged' }] });
});
