import { expect, test } from 'vitest';
import { RolloutClient } from '../../clients/typescript/index.ts';
import { folderBackend } from '../support/backends.ts';
import { runCli } from '../support/cli.ts';
import { idsOf, record } from '../support/records.ts';
import { serve } from '../support/serve.ts';
import { longTest } from '../support/size.ts';
import { useOwnSpool } from './own-spool.ts';
import { raced } from './raced.ts';

useOwnSpool();

/** Steps 1 to 3, of one record each. */
async function trained() {
  const { url } = await serve(folderBackend.newEnv());
  const store = await new RolloutClient({ url }).createStore('run');
  await store.add(
    [1, 2, 3].map((step) => record(`s${step}`, { step })),
    { flush: true },
  );
  const ids = async () => idsOf((await store.list({ consistent: true })).records);
  return { store, ids, cli: (...args: string[]) => runCli(url, args) };
}

test('a rewind says how to undo it, and --undo brings the run back with its labels', async () => {
  const { cli, store, ids } = await trained();
  const [label] = (await store.annotate('rollout-of-s3', { metrics: { hacked: 1 } })).ids;
  expect((await cli('rewind', 'run', '--step', '2', '--yes')).stdout).toBe(
    'Hid 3 records. Attempt 1 begins at version 5.\n' +
      'To undo this, run "rollout-store rewind run --undo", or after further rewinds "--to 4".\n',
  );
  expect((await store.observe()).rewinds).toMatchObject([{ version: 4 }]);
  await store.rejoin();
  await store.add([record('again', { step: 2 })]);
  expect((await cli('rewind', 'run', '--undo', '--yes')).stdout).toMatch(/^Hid 1 record and restored 3 records\./);
  expect(await ids()).toEqual(['s1', 's2', 's3', label]);
});

test('--step may be negative', async () => {
  const { cli, store, ids } = await trained();
  await store.add([-2, -1].map((step) => record(`s${step}`, { step })));
  expect((await cli('rewind', 'run', '--step', '-1', '--yes')).code).toBe(0);
  expect(await ids()).toEqual(['s-2']);
});

longTest('--step with --attempt goes back to a checkpoint of an abandoned attempt', async () => {
  const { cli, store, ids } = await trained();
  await store.rewind({ step: 2 });
  await store.add([record('detour', { step: 2 })]);
  const { stdout } = await cli('rewind', 'run', '--step', '3', '--attempt', '0', '--yes', '--json');
  expect(JSON.parse(stdout)).toMatchObject({ attempt: 2, hidden_rows: 1, restored_rows: 1 });
  expect(await ids()).toEqual(['s1', 's2']);
});

longTest('rewind and erase change nothing unless they are told what, and told yes', async () => {
  const { cli, store, ids } = await trained();
  expect(
    await Promise.all([
      cli('rewind', 'run', '--step', '3'),
      cli('rewind', 'run', '--step', '9'),
      cli('rewind', 'run', '--undo', '--yes'),
      cli('rewind', 'run', '--attempt', '0', '--yes'),
      cli('rewind', 'run', '--to', '1', '--attempt', '0', '--yes'),
      cli('rewind', 'run', '--undo', '--step', '1', '--yes'),
      cli('erase', 'run', 'rollout-of-s1', 'typo'),
    ]),
  ).toMatchObject([
    { code: 2, stderr: expect.stringMatching(/hide 1 record in run.*--yes/s) },
    { code: 2, stderr: expect.stringMatching(/hide 0 records in run, and fence.*--yes/s) },
    { code: 1, stderr: expect.stringContaining('none to undo') },
    { code: 2, stderr: expect.stringContaining('give --step') },
    { code: 2, stderr: expect.stringContaining('cannot be used with') },
    { code: 2, stderr: expect.stringContaining('cannot be used with') },
    { code: 2, stderr: expect.stringMatching(/no visible rollout "typo".*Erase 1 record.*--yes/s) },
  ]);
  expect([await ids(), (await store.info()).attempt]).toEqual([['s1', 's2', 's3'], 0]);
});

test('observe counts the records that a rewind fenced, and rejected lists them', async () => {
  const { url } = await raced();
  await runCli(url, ['flush', 'run']);
  const [observed, rejected] = await Promise.all([runCli(url, ['observe', 'run']), runCli(url, ['rejected', 'run'])]);
  expect(observed.stdout).toMatch(/^attempt +1$.*^fenced_rows +1$/ms);
  expect(rejected.stdout).toMatch(/^at +kind +id .*\n\S+ +fenced +late .*rewind.*\n$/);
});

test('erase --before takes a late grade along with its rollout', async () => {
  const { cli, store, ids } = await trained();
  await store.annotate('rollout-of-s1', { reward: 1 });
  expect(await cli('erase', 'run', '--before', '1', '--yes')).toMatchObject({
    stdout: expect.stringMatching(/^Erased 2 records/),
    stderr: '',
  });
  expect(await ids()).toEqual(['s2', 's3']);
});
