import { describe, expect, test } from 'vitest';
import type { RecordInput } from '../../lib/record/plain.ts';
import type { StoreApi } from '../support/api.ts';
import { folderBackend } from '../support/backends.ts';
import { range } from '../support/records.ts';
import { serveStore } from '../support/serve.ts';

interface Groups {
  groups: {
    step: number | null;
    dataset: string | null;
    problem_id: string;
    completed_at: number | null;
    rollouts: { rollout_id: string; reward: number | null; records: { id: string }[] }[];
  }[];
  next: number;
  has_more: boolean;
}

const FLUSH = { flush: true };
const groups = (store: StoreApi, query: object = {}): Promise<Groups> =>
  store.require(200, 'GET', '/groups', { query: { size: 8, ...query } });
const problems = (page: Groups): string[] => page.groups.map(({ problem_id }) => problem_id);
const rewards = (page: Groups) => page.groups.map(({ rollouts }) => rollouts.map(({ reward }) => reward));

/** Eight answers, then grades for the first `graded` that carry nothing but their rollout. */
function group(name: string, graded = 8, fields: Partial<RecordInput> = {}): RecordInput[] {
  const answer = { problem_id: name, step: 1, ...fields };
  return [
    ...range(8).map((nth) => ({ id: `${name}${nth}-answer`, rollout_id: `${name}${nth}`, ...answer })),
    ...range(graded).map((nth) => ({ id: `${name}${nth}-grade`, rollout_id: `${name}${nth}`, reward: nth })),
  ];
}

describe('a trainer', () => {
  test('gets the same groups in the same order after a rollback', async () => {
    const store = await serveStore(folderBackend.newEnv());
    for (const name of 'edcba') await store.add(group(name), FLUSH);
    const checkpoint = await groups(store, { limit: 2 });
    expect([problems(checkpoint), checkpoint.next, checkpoint.has_more]).toEqual([['e', 'd'], 32, true]);
    const readOn = await groups(store, { from: checkpoint.next });
    expect([problems(readOn), readOn.next, readOn.has_more]).toEqual([['c', 'b', 'a'], 80, false]);

    await store.add([{ id: 'ninth', rollout_id: 'ninth', problem_id: 'c', step: 1, reward: 9 }, ...group('f')]);
    await store.cleanup();
    expect((await groups(store, { from: checkpoint.next, limit: 3 })).groups).toEqual(readOn.groups);
    expect(problems(await groups(store, { from: readOn.next }))).toEqual(['f']);
  });

  test('gets a regrade that came before it read', async () => {
    const store = await serveStore(folderBackend.newEnv());
    await store.add(group('a'));
    await store.add([{ id: 'a0-regrade', rollout_id: 'a0', reward: 5 }], FLUSH);
    const page = await groups(store);
    expect(rewards(page)).toEqual([range(8).with(0, 5)]);
    expect(page.groups[0]?.rollouts[0]?.records.map(({ id }) => id)).toEqual(['a0-answer', 'a0-grade', 'a0-regrade']);
  });

  test('is not held up by a group with 7 of 8 grades, which a late grade completes', async () => {
    const store = await serveStore(folderBackend.newEnv());
    await store.add([...group('stuck', 7), ...group('ready')], FLUSH);
    const first = await groups(store);
    expect(problems(first)).toEqual(['ready']);
    const waiting = await groups(store, { incomplete: true });
    expect(waiting.groups).toMatchObject([{ problem_id: 'stuck', completed_at: null }]);
    expect(rewards(waiting)).toEqual([[...range(7), null]]);

    await store.add([{ id: 'late', rollout_id: 'stuck7', reward: 7 }], FLUSH);
    const second = await groups(store, { from: first.next, limit: 10 });
    expect(second.groups).toMatchObject([{ problem_id: 'stuck', step: 1, dataset: null, completed_at: 31 }]);
    expect(rewards(second)).toEqual([range(8)]);
    expect(problems(await groups(store, { incomplete: true }))).toEqual([]);
  });

  test('gets one problem_id in two steps or two datasets as two groups', async () => {
    const store = await serveStore(folderBackend.newEnv());
    const keys = [
      { problem_id: 'p', step: 1, dataset: 'math' },
      { problem_id: 'p', step: 2, dataset: 'math' },
      { problem_id: 'p', step: 1, dataset: 'code' },
    ];
    await store.add(
      keys.flatMap((key, nth) => group(`g${nth}-`, 8, key)),
      FLUSH,
    );
    for (const query of [{}, { limit: 3 }]) {
      expect((await groups(store, query)).groups).toMatchObject(keys);
      expect(problems(await groups(store, { ...query, size: 9 }))).toEqual([]);
    }
  });

  test('sees flat groups and non-finite rewards counted apart', async () => {
    const store = await serveStore(folderBackend.newEnv());
    const byProblem = { flat: [1, 1], mixed: [1, 'Infinity'], broken: ['NaN', 'NaN'], alone: [1], ungraded: [null] };
    const records = Object.entries(byProblem).flatMap(([problem_id, each]) =>
      each.map((reward, nth) => ({ id: problem_id + nth, rollout_id: problem_id + nth, problem_id, step: 3, reward })),
    );
    await store.require(201, 'POST', '/records', { json: { records }, query: FLUSH });
    const reward = { mean: 1, std: 0, min: 1, max: 1 };
    expect(await store.require(200, 'GET', '/stats')).toMatchObject({
      rows: [{ key: 3, rollouts: 7, reward, output_tokens_mean: null, groups: 4, flat_groups: 1, non_finite: 3 }],
    });
  });

  test('gets a mean and a spread even of rewards whose sum or squares overflow', async () => {
    const store = await serveStore(folderBackend.newEnv());
    const huge = [2 ** 1023, 2 ** 1023, 0, 0];
    await store.add(
      huge.map((reward, id) => ({ id, rollout_id: id, reward })),
      FLUSH,
    );
    expect(await store.require(200, 'GET', '/stats')).toMatchObject({
      rows: [{ key: null, reward: { mean: 2 ** 1022, std: 2 ** 1022, min: 0, max: 2 ** 1023 } }],
    });
  });
});
