import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Progress } from '../../clients/cli/progress.ts';
import { folderBackend, newFolder, storedKeys } from '../support/backends.ts';
import { runCli } from '../support/cli.ts';
import { spawnScript } from '../support/processes.ts';
import { record, toNdjson } from '../support/records.ts';
import { serve } from '../support/serve.ts';
import { longTest } from '../support/size.ts';
import { useOwnSpool } from './own-spool.ts';

useOwnSpool();

const tool_calls = [{ id: 'c', type: 'function', function: { name: 'add', arguments: '{"a":2}' } }];
const ROLLOUT = [
  { id: 'q', rollout_id: '007', problem_id: '12', group_id: 'g', step: 3, role: 'user', content: '2+2?\x1b[2J' },
  {
    id: 'a',
    rollout_id: '007',
    sequence_order: 1,
    content: 'Four.\nSurely.',
    rationale: 'Add.',
    output_tokens: [1, 2],
    reward: 0.5,
    score: 'NaN',
    metrics: { format: true },
    metadata: { tool_calls },
  },
];

async function served() {
  const env = folderBackend.newEnv();
  const { url, api } = await serve(env);
  return { env, url, api, cli: (...args: string[]) => runCli(url, args, env) };
}

longTest('create, add, observe, flush and cleanup take a record to the base table', async () => {
  const { cli, api } = await served();
  const file = join(newFolder(), 'records.jsonl');
  writeFileSync(file, JSON.stringify(ROLLOUT));
  expect(await cli('create', 'run')).toEqual({ code: 0, stdout: 'Created run.\n', stderr: '' });
  expect((await cli('add', 'run', file)).stdout).toBe('Added 2 records, visible after the next flush.\n');
  expect((await cli('observe', 'run')).stdout).toMatch(/^unflushed_rows +2$/m);
  expect(JSON.parse((await cli('flush', 'run', '--json')).stdout)).toEqual({
    version: 2,
    sealed_rows: 2,
    complete: true,
  });
  expect((await cli('cleanup', 'run')).stdout).toBe('Sealed 0 records and merged 1 generation; the version is 2.\n');
  expect(await api.store().counts()).toEqual([2, 0, 0]);
});

test('reads are tables for people and JSON for scripts, and text cannot drive the terminal', async () => {
  const { cli, api } = await served();
  await (await api.createStore()).add(ROLLOUT as never, { flush: true });
  const [stores, list, json, show, stats, verify] = await Promise.all([
    cli('stores'),
    cli('list', 'run', '-f', 'rollout_id=007', '-f', 'step=3'),
    cli('--json', 'list', 'run', '--columns', 'score', '--from', '1'),
    cli('show', 'run', '007'),
    cli('stats', 'run'),
    cli('verify', 'run'),
  ]);
  expect(stores.stdout).toBe('name  records  step  reward\nrun   2        3     0.5\n');
  expect(list.stdout.split('\n')[1]?.split(/ +/)).toEqual(['0', '007', '3', 'user', '-', '2+2?\\u001b[2J']);
  expect(JSON.parse(json.stdout).records).toEqual([{ id: 'a', score: 'NaN', position: 1 }]);
  expect(show.stdout.split('\n')).toEqual([
    'rollout: 007  problem: 12  group: g  step: 3  reward: 0.5  metrics.format: 1',
    '',
    '[user]',
    '  2+2?\\u001b[2J',
    '',
    '[assistant]  reward: 0.5  score: NaN  metrics.format: 1  2 tokens',
    '  (reasoning) Add.',
    '  Four.',
    '  Surely.',
    '  -> add({"a":2})',
    '',
  ]);
  expect(stats.stdout.split('\n')[1]?.split(/ +/).slice(0, 4)).toEqual(['3', '1', '0.5', '0']);
  expect(verify).toMatchObject({ code: 0, stdout: expect.stringMatching(/^OK: read 2 record/) });
});

longTest('-f takes signs, and several tests of one field', async () => {
  const { cli, api } = await served();
  await (await api.createStore()).add(
    [1, 2, 3].map((step) => record(`s${step}`, { step })),
    { flush: true },
  );
  const list = (...tests: string[]) => cli('--json', 'list', 'run', ...tests.flatMap((text) => ['-f', text]));
  const [range, text, twice] = await Promise.all([
    list('step>1', 'step<=2'),
    list('content~3'),
    list('step!=1', 'step!=2'),
  ]);
  expect(JSON.parse(range.stdout).records).toMatchObject([{ id: 's2' }]);
  expect(JSON.parse(text.stdout).records).toMatchObject([{ id: 's3' }]);
  expect(JSON.parse(twice.stdout).records).toMatchObject([{ id: 's3' }]);
});

test('tail follows a live run, and shows nothing that was rewound', async () => {
  const { url, api } = await served();
  const store = await api.createStore();
  await store.add([record('old'), record('recent'), record('tool', { role: 'tool' }), record('abandoned')]);
  await store.require(200, 'POST', '/rewind', { json: { to: 3 } });
  const { output } = spawnScript('bin/rollout-store.ts', { ROLLOUT_URL: url }, [
    'tail',
    'run',
    '-n',
    '1',
    '-f',
    'role=assistant',
    '--json',
  ]);
  const ids = () =>
    output.stdout
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line).id);
  await expect.poll(ids).toEqual(['recent']);
  await store.add([record('new')], { flush: true });
  await expect.poll(ids).toEqual(['recent', 'new']);
});

test('delete needs a confirmation, or --yes, and says when the bytes go', async () => {
  const { cli, api, env } = await served();
  await (await api.createStore()).add([record('a')]);
  expect(await cli('delete', 'run')).toMatchObject({ code: 2, stderr: expect.stringMatching(/its 1 record.*--yes/s) });
  expect((await cli('delete', 'run', '--yes')).stdout).toMatch(/^Deleted run. Its bytes stay.*"purge run"/);
  expect((await api.store().send('GET', '')).status).toBe(404);
  expect(await storedKeys(env, 'wal/')).toHaveLength(1);
  expect((await cli('purge', 'run')).stdout).toBe('Purged 1 deleted store named run.\n');
  expect(await storedKeys(env, 'wal/')).toEqual([]);
});

longTest('the exit status is 1 for a failure and 2 for wrong usage', async () => {
  const { cli, api } = await served();
  const store = await api.createStore();
  const file = join(newFolder(), 'bad.jsonl');
  writeFileSync(file, toNdjson([record('good'), { ...record('bad'), step: 1.5 }]));
  const [help, usage, missing, bad] = await Promise.all([
    cli('show', '--help'),
    cli('list', 'run', '-n', 'x'),
    cli('observe', 'other'),
    cli('add', 'run', file),
  ]);
  expect(help).toMatchObject({ code: 0, stdout: expect.stringContaining('Examples:') });
  expect(usage).toMatchObject({ code: 2, stderr: expect.stringContaining('whole number') });
  expect(missing).toMatchObject({ code: 1, stderr: expect.stringContaining('no store named "other"') });
  expect(bad).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('records[1].step: 1.5 is not an integer (line 2)'),
  });
  expect(await store.counts()).toEqual([0, 0, 0]);
});

test.each([
  [true, ['\r\x1b[K[############            ] 50% 7 records', '\r\x1b[K']],
  [false, []],
])('progress is drawn only on a terminal (%s)', (isTTY, expected) => {
  const written: unknown[] = [];
  const progress = new Progress({ isTTY, columns: 80, write: (text: unknown) => written.push(text) > 0 });
  progress.update(0.5, '7 records');
  progress.clear();
  expect(written).toEqual(expected);
});
