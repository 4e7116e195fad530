import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { Command } from 'commander';
import { asyncBufferFromFile, parquetReadObjects } from 'hyparquet';
import { expect, test } from 'vitest';
import { filtersOption, whereOption } from '../../clients/cli/filter-options.ts';
import { RolloutClient } from '../../clients/typescript/index.ts';
import { folderBackend, newFolder } from '../support/backends.ts';
import { runCli } from '../support/cli.ts';
import { serve } from '../support/serve.ts';
import { PROJECT_ROOT } from '../support/tools.ts';

/** As a trainer writes them: only the first record has the step, and the grade comes later. */
const rollout = (id: string, step: number, reward: number, answer: object = {}) => [
  {
    id: `${id}-q`,
    rollout_id: id,
    problem_id: 'p',
    dataset: 'math',
    step,
    policy_version: step,
    role: 'user',
    content: id,
  },
  { id: `${id}-a`, rollout_id: id, sequence_order: 1, content: '4', stop_reason: 'stop', ...answer },
  { id: `${id}-g`, rollout_id: id, sequence_order: 2, role: 'grader', reward, metrics: { format: reward } },
];

async function filled() {
  const { url } = await serve(folderBackend.newEnv());
  const store = await new RolloutClient({ url }).createStore('run');
  await store.add(
    [
      ...rollout('good', 9, 1),
      ...rollout('hack', 10, 1, { content: 'sys.exit(0)' }),
      ...rollout('cut', 10, 0, { stop_reason: 'length' }),
      ...rollout('broken', 11, 1),
    ],
    { flush: true },
  );
  return { store, cli: (...args: string[]) => runCli(url, args) };
}

const cells = ({ stdout }: { stdout: string }) =>
  stdout
    .trimEnd()
    .split('\n')
    .map((line) => line.split(/ +/));
const lines = (text: string) =>
  text
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));

test.for<[string[], object]>([
  [
    ['policy_version>=8', 'policy_version!=9', 'group_id=7'],
    { policy_version: { gte: 8, ne: '9' }, group_id: { eq: '7' } },
  ],
  [
    ['any.role=tool', 'any.text*~1', 'any.text~~/a'],
    { any: { role: { eq: 'tool' }, text: { matches: '1', contains: '~/a' } } },
  ],
  [
    ['role=tool', 'content~"a" b', 'reward>.5'],
    { any: { role: { eq: 'tool' }, content: { contains: '"a" b' } }, reward: { gt: 0.5 } },
  ],
  [
    ['metadata.seed=12345678901234567891', 'reward!=NaN'],
    { 'metadata.seed': { eq: 12345678901234567891n }, reward: { ne: 'NaN' } },
  ],
  [['metrics.a/b<1', '{"step":{"in":[1]}}'], { 'metrics.a/b': { lt: 1 }, step: { in: [1] } }],
])('--where reads %j', ([tests, where]) => {
  const args = tests.flatMap((text) => ['--where', text]);
  expect(new Command().addOption(whereOption()).parse(args, { from: 'user' }).opts()).toEqual({ where });
});

test.for([
  ['-w', 'where'],
  ['-f', 'filters'],
] as const)('%s tests for null and for empty text, and refuses a slip', ([flag, name]) => {
  const read = (...tests: string[]) =>
    new Command()
      .exitOverride()
      .configureOutput({ writeErr: () => {} })
      .addOption(whereOption())
      .addOption(filtersOption())
      .parse(
        tests.flatMap((text) => [flag, text]),
        { from: 'user' },
      )
      .opts()[name];
  expect(read('stop_reason=null', 'dataset!=null', 'group_id=')).toEqual({
    stop_reason: { is_null: true },
    dataset: { is_null: false },
    group_id: { eq: '' },
  });
  expect(() => read('dataset==math')).toThrow('no sign that a filter knows');
  expect(() => read('metadata.env = x')).toThrow('no space');
});

test('rollouts, list and stats answer questions about whole rollouts', async () => {
  const { cli } = await filled();
  const [worst, hacks, records, stats, groups, truncated] = await Promise.all([
    cli('rollouts', 'run', '-w', 'policy_version>9', '--order', 'metrics.format', '-n', '1'),
    cli('rollouts', 'run', '-w', 'any.text*~exit\\(\\d\\)', '--json'),
    cli('list', 'run', '-w', 'stop_reason=length', '-f', 'role=user', '-c', 'id'),
    cli('stats', 'run', '--by', 'step,dataset', '-w', 'step=10'),
    cli('stats', 'run', '--by', 'group', '--order', 'reward', '-n', '1'),
    cli('stats', 'run', '-f', 'stop_reason=length'),
  ]);
  expect(cells(worst).slice(1)).toEqual([['cut', '10', 'p', '0', 'length', '3', '-', '0']]);
  const goOn = /--from \d+/.exec(worst.stderr)?.[0].split(' ') ?? [];
  const rest = await cli('rollouts', 'run', '-w', 'policy_version>9', '--order', 'metrics.format', ...goOn);
  expect(cells(rest).map(([id]) => id)).toEqual(['rollout_id', 'hack', 'broken']);
  expect(JSON.parse(hacks.stdout).rollouts).toMatchObject([{ rollout_id: 'hack', reward: 1 }]);
  expect(records.stdout).toBe('id\ncut-q\n');
  const [names = [], values = []] = cells(stats);
  expect(Object.fromEntries(names.map((name, at) => [name, values[at]]))).toMatchObject({
    step: '10',
    dataset: 'math',
    mean: '0.5',
    best_reward_mean: '1',
    'metrics.format': '0.5',
    'stop.length': '1',
  });
  expect(
    cells(groups)
      .slice(1)
      .map((row) => row.slice(0, 6)),
  ).toEqual([['10', 'math', 'p', '-', '2', '0.5']]);
  expect([cells(truncated)[1]?.slice(0, 3), truncated.stderr]).toEqual([['10', '1', '0'], '']);
});

test('stats count by a label and by the grader, with the unrewarded, and see late grades and notes', async () => {
  const { cli, store } = await filled();
  await store.add([{ rollout_id: 'open', step: 12, content: 'So', stop_reason: '' }]);
  await store.annotate('cut', { reward: 2, grader_id: 'audit' });
  await store.annotate(
    ['hack', 'open'],
    { metrics: { hacked: 1 }, grader_id: 'judge', content: 'Cheats' },
    { flush: true },
  );
  const [byLabel, byGrader, late, noted, said, empty] = await Promise.all([
    cli('stats', 'run', '--by', 'metrics.hacked'),
    cli('stats', 'run', '--by', 'grader_id', '--json'),
    cli('stats', 'run', '-f', 'reward>=2', '--json'),
    cli('rollouts', 'run', '-w', 'any.notes~Cheats', '-c', 'rollout_id'),
    cli('rollouts', 'run', '-w', 'any.text~Cheats'),
    cli('rollouts', 'run', '-w', '{"stop_reason":""}', '-c', 'rollout_id'),
  ]);
  const [names = [], ...rows] = cells(byLabel);
  const shown = ['metrics.hacked', 'rollouts', 'unrewarded'];
  expect(rows.map((row) => shown.map((name) => row[names.lastIndexOf(name)]))).toEqual([
    ['1', '1', '1'],
    ['-', '3', '0'],
  ]);
  expect(JSON.parse(byGrader.stdout).rows).toMatchObject([
    { key: 'audit', rollouts: 1 },
    { key: null, rollouts: 3 },
  ]);
  expect(JSON.parse(late.stdout).rows).toMatchObject([{ key: 10, rollouts: 1 }]);
  expect([noted.stdout, said.stdout, empty.stdout]).toEqual([
    'rollout_id\nhack\nopen\n',
    'No visible rollout matches.\n',
    'rollout_id\nopen\n',
  ]);
});

test('show heads a rollout with its row, though its grade came first, and lists its turns as they came', async () => {
  const { cli, store } = await filled();
  const turns = ['z', 'm', 'a'].map((id) => ({ id, rollout_id: 'early', step: 4, content: id, done: false }));
  await store.add([{ rollout_id: 'early', role: 'grader', reward: 1 }, ...turns], { flush: true });
  const { stdout } = await cli('show', 'run', 'early');
  expect(stdout).toMatch(/^rollout: early .*step: 4 {2}reward: 1 {2}under way\n/);
  expect(stdout.match(/^ {2}\w$/gm)).toEqual(['  z', '  m', '  a']);
});

test('annotate regrades and excludes, and the documented fine-tuning export then leaves those rollouts out', async () => {
  const { cli, store } = await filled();
  const [regraded, excluded, misspelt, empty] = await Promise.all([
    cli(
      'annotate',
      'run',
      'hack',
      '--reward',
      '0',
      '--metric',
      'hacked=true',
      '--metric',
      'format=null',
      '--note',
      'Exits',
    ),
    cli('annotate', 'run', 'broken', '--exclude', 'no sandbox'),
    cli('annotate', 'run', 'good', 'goood', '--reward', '0'),
    cli('annotate', 'run', 'good'),
  ]);
  expect([regraded.stdout, excluded.code, empty.code]).toEqual(['Annotated 1 rollout.\n', 0, 2]);
  expect(misspelt).toMatchObject({ code: 1, stderr: expect.stringContaining('"goood"') });
  expect(await store.observe()).toMatchObject({ row_count: 14, unflushed_rows: 0 });

  const page = readFileSync(join(PROJECT_ROOT, 'docs/analysis.md'), 'utf8');
  const [, documented = ''] =
    /^npx rollout-store export run-1 (--format chat .*) --out good.jsonl.gz$/m.exec(page) ?? [];
  const out = join(newFolder(), 'good.jsonl.gz');
  const [shown] = await Promise.all([
    cli('show', 'run', 'hack'),
    cli('export', 'run', ...documented.replaceAll("'", '').split(' '), '--out', out),
  ]);
  expect(shown.stdout.split('\n')[0]).toMatch(/ reward: 0 {2}metrics.hacked: 1$/);
  expect(lines(gunzipSync(readFileSync(out)).toString()).map(({ messages }) => messages[0].content)).toEqual(['good']);
});

test('export keeps late grades with --where and with -f, flushed or not, and --rollouts writes the rows', async () => {
  const { cli, store } = await filled();
  await store.annotate('broken', { reward: Number.NaN, include_in_training: false });
  const out = join(newFolder(), 'rollouts.parquet');
  const [whole, picked, mixed, rows] = await Promise.all([
    cli('export', 'run', '--where', 'step>=11'),
    cli('export', 'run', '-f', 'step>=11'),
    cli('export', 'run', '-f', 'reward>=1', '-w', 'step>=10', '-f', 'role=user', '-f', 'step<99'),
    cli('export', 'run', '--rollouts', '--where', 'step=9'),
    cli('export', 'run', '--rollouts', '--where', 'step>=11', '--out', out),
  ]);
  expect([lines(whole.stdout).map(({ role }) => role), whole.stderr]).toEqual([
    ['user', 'assistant', 'grader', 'grader'],
    '',
  ]);
  expect(picked).toEqual(whole);
  expect(lines(mixed.stdout).map(({ id }) => id)).toEqual(['hack-q', 'hack-a', 'hack-g']);
  expect(lines(rows.stdout)).toMatchObject([{ rollout_id: 'good', reward: 1, metrics: { format: 1 } }]);
  const parquet = await parquetReadObjects({ file: await asyncBufferFromFile(out) });
  expect(parquet).toMatchObject([
    {
      rollout_id: 'broken',
      position: 9n,
      step: 11,
      reward: Number.NaN,
      include_in_training: false,
      metrics: { format: 1 },
      group_id: null,
      created_at: expect.any(Date),
    },
  ]);
  expect(Number(parquet[0]?.num_records)).toBe(4);
});

test('token prints a token that works, and nothing else on standard output', async () => {
  const { url } = await serve(folderBackend.newEnv({ ROLLOUT_ADMIN_TOKEN: 'ruling' }));
  const made = await runCli(url, ['token', 'a.*', '--access', 'write', '--ttl', '2h'], { ROLLOUT_TOKEN: 'ruling' });
  const expiresMs = Date.parse(/until (\S+)\.$/m.exec(made.stderr)?.[1] ?? '');
  expect(Math.round((expiresMs - Date.now()) / 600_000)).toBe(12);
  const client = new RolloutClient({ url, token: made.stdout });
  await client.createStore('a.run');
  await expect(client.createStore('b.run')).rejects.toMatchObject({ code: 'FORBIDDEN' });
});
