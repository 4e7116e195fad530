import { expect, test } from 'vitest';
import { verifyStore } from '../../infra/local/verify.ts';
import { describeBackends, folderBackend } from '../support/backends.ts';
import { range, record, records } from '../support/records.ts';
import { expectRefusal } from '../support/refusal.ts';
import { serveStore } from '../support/serve.ts';

/** For each step, a group of two rollouts, under the same ids whatever the attempt. */
const attempt = (label: string, steps: number[], turns: number, reward: number) =>
  steps.flatMap((step) =>
    range(2).flatMap((sample) =>
      range(turns).map((turn) => ({
        id: `${step}-${sample}-${turn}`,
        rollout_id: `${step}-${sample}`,
        problem_id: 'p',
        step,
        sequence_order: turn,
        content: `${label} turn ${turn}`,
        ...(turn === turns - 1 && { reward }),
      })),
    ),
  );

describeBackends('rewind', (backend) => {
  test('steps that are run again under the same ids give only the new groups, one curve and no conflict', async () => {
    const env = backend.newEnv();
    const store = await serveStore(env);
    const get = <T>(path: string, query = {}) => store.require<T>(200, 'GET', path, { query });
    const { version: checkpoint } = await store.add(attempt('KEPT', [38, 39], 2, 0.5), { flush: true });
    const { next: cursor } = await get<{ next: number }>('/groups', { size: 2 });
    await store.add(attempt('OLD', [40], 2, 0));
    await store.cleanup();
    const abandoned = (await store.list()).records;
    await store.add(attempt('OLD', [41], 2, 0));

    expect(await store.rewind({ step: 40 })).toEqual({
      version: 17,
      attempt: 1,
      hidden_rows: 8,
      restored_rows: 0,
      to: checkpoint,
    });
    expect(await store.observe()).toMatchObject({
      row_count: 8,
      version: 17,
      rewinds: [{ to: 8, version: 16 }],
      hidden: [{ from: 8, until: 17 }],
    });
    await store.add(attempt('NEW', [40, 41], 3, 1), { flush: true });

    for (const _ of ['in generations', 'merged']) {
      expect(await store.observe()).toMatchObject({ row_count: 20, conflicting_rows: 0, duplicate_rows: 0 });
      expect(await get('/groups', { size: 2, from: cursor })).toMatchObject({
        groups: [40, 41].map((step) => ({ step, rollouts: [{ reward: 1 }, { reward: 1 }] })),
      });
      expect(await get('/stats')).toMatchObject({
        rows: [0.5, 0.5, 1, 1].map((mean, at) => ({ key: 38 + at, rollouts: 2, reward: { mean } })),
      });
      expect(await get('/trajectories/40-0')).toMatchObject({
        records: range(3).map((turn) => ({ content: `NEW turn ${turn}` })),
      });
      expect(await store.ids({ offset: 7, limit: 2 })).toEqual(['39-1-1', '40-0-0']);
      expect((await store.list({ as_of: 12 })).records).toEqual(abandoned);
      expect(await get('/stats', { as_of: 16 })).toHaveProperty('rows.3.reward.mean', 0);
      await store.cleanup();
    }
    expect(await verifyStore(env, 'run')).toMatchObject({ records: 20, problems: [] });
  });
});

test('a step is that of a rollout, and a rewind with nothing to hide still begins an attempt', async () => {
  const store = await serveStore(folderBackend.newEnv());
  await store.add([record('old', { rollout_id: 'a', step: 1 })], { flush: true });
  await store.add([
    record('grade', { rollout_id: 'a', step: 9 }),
    record('new', { step: 6 }),
    record('slow', { step: 2 }),
  ]);
  expect(await store.rewind({ step: 5, dry_run: true })).toMatchObject({
    version: 4,
    attempt: 0,
    hidden_rows: 1,
    to: 2,
  });
  expect(await store.observe()).toMatchObject({ row_count: 4, attempt: 0, rewinds: [] });
  expect(await store.rewind({ step: 7 })).toMatchObject({ version: 5, attempt: 1, hidden_rows: 0, to: 4 });
  expect(await store.rewind({ to: 5 })).toMatchObject({ version: 6, attempt: 2, hidden_rows: 0, to: 5 });
  expect(await store.observe()).toMatchObject({
    row_count: 4,
    attempt: 2,
    rewinds: [{ version: 4, step: 7 }, { version: 5 }],
  });
});

test('with if_attempt, a rewind that is sent again begins no second attempt, whatever was written since', async () => {
  const store = await serveStore(folderBackend.newEnv());
  await store.add(records('old', 1, { step: 1 }));
  const reply = await store.rewind({ step: 1, if_attempt: 0 });
  await store.add(records('new', 1, { step: 1 }));
  expect(await store.rewind({ step: 1, if_attempt: 0 })).toEqual(reply);
  expectRefusal(
    await store.send('POST', '/rewind', { json: { step: 0, if_attempt: 0 } }),
    'ALREADY_EXISTS',
    'attempt 1',
  );
  expect(await store.ids()).toEqual(['new-0']);
});

test('with if_version, a rewind that is sent again hides nothing that was written since', async () => {
  const store = await serveStore(folderBackend.newEnv());
  await store.add(records('old', 3));
  const reply = await store.rewind({ to: 1, if_version: 3 });
  await store.add(records('new', 1));
  expect(await store.rewind({ to: 1, if_version: 3 })).toEqual(reply);
  expectRefusal(await store.send('POST', '/rewind', { json: { to: 0, if_version: 3 } }), 'ALREADY_EXISTS', 'version 5');
  expect(await store.ids()).toEqual(['old-0', 'new-0']);
});

test('a bad rewind or erasure is a 400 that names the fault, and hides nothing', async () => {
  const store = await serveStore(folderBackend.newEnv());
  await store.add(records('a', 2));
  const requests = [
    ['/rewind', {}, 'one of "step", "to"'],
    ['/rewind', { to: 0, step: 0 }, 'one of "step", "to"'],
    ['/rewind', { to: 0, attempt: 0 }, 'needs a step'],
    ['/rewind', { step: 0, attempt: 1 }, 'no attempt 1'],
    ['/rewind', { to: 3 }, 'give 2 or less'],
    ['/rewind', { to: -1 }, 'to: expected 0 or more'],
    ['/rewind', { to: 0, dryrun: true }, '"dryrun"'],
    ['/rewind', [], 'not an object'],
    ['/erase', { before: 1, rollout_ids: ['a'] }, '"rollout_ids" or "before"'],
    ['/erase', { before: 3 }, 'give 2 or less'],
    ['/erase', { rollout_ids: [] }, 'at least one'],
    ['/erase', { rollout_ids: 'a' }, 'a list'],
    ['/erase', { rollout_ids: range(1001).map(String) }, 'at most 1000'],
    ['/erase', { before: 1, dry_run: 'no' }, 'true or false'],
  ] as const;
  for (const [path, json, mention] of requests)
    expectRefusal(await store.send('POST', path, { json }), 'INVALID_REQUEST', mention);
  expect(await store.ids()).toEqual(['a-0', 'a-1']);
});
