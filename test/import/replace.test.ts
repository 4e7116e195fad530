import { execFile } from 'node:child_process';
import { renameSync, rmSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import os from 'node:os';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import { gzipSync } from 'node:zlib';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import type { DumpOptions } from '../../clients/cli/import/dump.ts';
import { Follower } from '../../clients/cli/import/follow/follower.ts';
import { Report } from '../../clients/cli/import/report.ts';
import { runImport } from '../../clients/cli/import/run.ts';
import { findSources } from '../../clients/cli/import/sources.ts';
import { RolloutClient } from '../../clients/typescript/client.ts';
import { folderBackend } from '../support/backends.ts';
import { runCli } from '../support/cli.ts';
import { programOf } from '../support/processes.ts';
import { serve } from '../support/serve.ts';
import { longTest } from '../support/size.ts';
import { PROJECT_ROOT } from '../support/tools.ts';
import { zip } from './pack.ts';
import { jsonl, read, writeFiles } from './read.ts';

type Files = Record<string, string | Uint8Array>;
const MODES = ['import', 'follow', 'follow, restarted each time'] as const;

async function setUp(mode: (typeof MODES)[number] = 'import') {
  const { url } = await serve(folderBackend.newEnv());
  const client = new RolloutClient({ url });
  const [store, folder, said] = [client.store('run'), writeFiles({}), [] as string[]];
  const progress = { update() {}, warn: (message: string) => said.push(message) };
  const run = (path = '', options: DumpOptions = {}) =>
    runImport(client, 'run', [join(folder, path)], options, progress);
  const write = (files: Files) => writeFiles(files, folder);
  let follower: Follower | undefined;
  /** Writes the files, and imports the folder. */
  const take = async (files: Files = {}) => {
    write(files);
    if (mode === 'import') return void (await run());
    if (!follower || mode !== 'follow') follower = new Follower(client, 'run', {}, new Report(progress));
    await follower.pass(await findSources([folder]));
  };
  const replies = async () =>
    (await store.list({ filters: { role: 'assistant' } })).records.map(({ content }) => content).sort();
  const attempt = async () => (await store.info()).attempt;
  return { url, store, folder, said, run, write, take, replies, attempt, client };
}

const verl = (step: number, ...outputs: string[]) =>
  jsonl(...outputs.map((output) => ({ input: 'q', output, score: 1, step })));
const swift = (step: number, reply: string, prompt = `q${step}`) =>
  jsonl({ step: [`${step}`], prompt: [prompt], completion: [reply], Exact: [1], advantages: [0] });
const nemo = (reply: string) => jsonl({ content: [['q', reply]], rewards: [1], idx: 0 });
const chat = (reply: string, more: object) =>
  jsonl({ messages: [{ role: 'assistant', content: reply }], reward: 1, ...more });
const RESUMED =
  swift(1, '1') + swift(2, '2 old') + swift(3, '3 old') + swift(4, '4 old') + swift(2, '2') + swift(3, '3');

describe.each(MODES)('%s', (mode) => {
  test('a rewritten step replaces the earlier attempt, keeps the labels of what stays, and says how to undo', async () => {
    const { take, replies, store, said, attempt } = await setUp(mode);
    await take({
      'train/1.jsonl': verl(1, '1'),
      'train/2.jsonl': verl(2, 'both', 'old'),
      'train/3.jsonl': verl(3, '3'),
      'val/2.jsonl': verl(2, 'val'),
    });
    const ids = (await store.listRollouts()).rollouts.map(({ rollout_id }) => rollout_id);
    await store.annotate(ids, { metrics: { seen: 1 } }, { flush: true });
    await take({ 'train/2.jsonl': verl(2, 'both', 'newer') });
    expect(await replies()).toEqual(['1', '3', 'both', 'newer', 'val']);
    expect((await store.listRollouts()).rollouts.map(({ metrics }) => metrics?.seen)).toEqual([1, 1, 1, 1, undefined]);
    expect(said).toEqual([expect.stringMatching(/1 rollout of step 2 .*"rollout-store rewind run --undo"/)]);

    const { version } = await store.info();
    await take({ 'train/2.jsonl': verl(2, 'both', 'newer') });
    expect([(await store.info()).version, await attempt(), said.length]).toEqual([version, 1, 1]);
  });

  test('a step that is written a third time, as it first was, shows that again', async () => {
    const { take, replies } = await setUp(mode);
    for (const reply of ['first', 'second', 'first']) await take({ '1.jsonl': verl(1, reply) });
    expect(await replies()).toEqual(['first']);
  });

  test("a rewritten step's group is complete with the later attempt's members", async () => {
    const { take, store } = await setUp(mode);
    const group = (score: number) =>
      jsonl(...['a', 'b'].map((output) => ({ input: 'q', output, score, step: 1, uid: 'p' })));
    await take({ '1.jsonl': group(0) });
    await take({ '1.jsonl': group(0.5) });
    const { groups } = await store.listGroups({ size: 2 });
    expect(groups.map(({ rollouts }) => rollouts.map(({ reward }) => reward))).toEqual([[0.5, 0.5]]);
  });

  test('a rollout that differs only in a later turn is replaced', async () => {
    const { take, replies } = await setUp(mode);
    const turns = (...all: string[]) =>
      jsonl(...all.map((output, at) => ({ input: 'q', output, score: 1, step: 1, uid: `p_0_${at}` })));
    await take({ '1.jsonl': turns('a', 'b', 'c') });
    await take({ '1.jsonl': turns('a', 'd') });
    expect(await replies()).toEqual(['a', 'd']);
  });

  test('a log with a resume in it gives the later attempt, and begins none', async () => {
    const { take, replies, attempt, store } = await setUp(mode);
    await take({ 'completions.jsonl': RESUMED });
    await take({ 'completions.jsonl': RESUMED });
    expect([await replies(), await attempt(), (await store.info()).version]).toEqual([['1', '2', '3'], 0, 6]);
  });

  test('a log that gains a resume loses the abandoned steps, also those that are not run again', async () => {
    const { take, replies, attempt } = await setUp(mode);
    let log = '';
    for (const line of RESUMED.split(/(?<=\n)/)) {
      log += line;
      await take({ 'completions.jsonl': log });
    }
    expect([await replies(), await attempt()]).toEqual([['1', '2', '3'], 1]);
  });

  test("a log's last step is run again if it has the same prompts; an evaluation or a repeated line is no resume", async () => {
    const { take, replies } = await setUp(mode);
    const log = swift(1, '1') + swift(1, 'eval', 'other') + swift(2, '2 old');
    await take({ 'completions.jsonl': log });
    await take({ 'completions.jsonl': log + swift(2, '2') + swift(2, '2') });
    expect(await replies()).toEqual(['1', '2', 'eval']);
  });

  test("NeMo-RL's resume in its next folder replaces the steps that it runs again", async () => {
    const { take, replies, attempt } = await setUp(mode);
    await take({ 'exp_001/train_data_step1.jsonl': nemo('1'), 'exp_001/train_data_step2.jsonl': nemo('old') });
    await take({ 'exp_002/train_data_step2.jsonl': nemo('2') });
    await take();
    expect([await replies(), await attempt()]).toEqual([['1', '2'], 1]);
  });

  test('a file with no step replaces its earlier attempts at the same problems, and no others', async () => {
    const { take, replies } = await setUp(mode);
    await take({ 'results.jsonl': chat('old', { task_id: 'a' }) + chat('b', { task_id: 'b' }) });
    await take({ 'results.jsonl': chat('a', { task_id: 'a' }) });
    expect(await replies()).toEqual(['a', 'b']);
  });

  test('an import that fails between the rewind and the add ends right when it is run again', async () => {
    const { take, replies, attempt, client } = await setUp(mode);
    await take({ '1.jsonl': verl(1, 'old') });
    vi.spyOn(client.store('run').remote, 'postAnySize').mockRejectedValueOnce(new Error('down'));
    await expect(take({ '1.jsonl': verl(1, 'newer') })).rejects.toThrow('down');
    expect(await replies()).toEqual([]);
    await take();
    expect([await replies(), await attempt()]).toEqual([['newer'], 1]);
  });
});

test.each([
  ['shards', 'step_1/a.jsonl', 'step_1/b.jsonl', {}, {}],
  ['ranks', 'rank0/1.jsonl', 'rank1/1.jsonl', {}, {}],
  ['datasets', '1.jsonl', '1.jsonl', { dataset: 'a' }, { dataset: 'b' }],
  ['steps from a flag', 'out.jsonl', 'out.jsonl', { step: 1 }, { step: 2 }],
])('%s that are imported one at a time replace only their own', async (_, one, other, ofOne, ofOther) => {
  const { write, run, replies, store } = await setUp();
  for (const [path, reply, options] of [
    [one, 'old', ofOne],
    [other, 'other', ofOther],
  ] as const) {
    write({ [path]: verl(1, reply) });
    await run(path, options);
  }
  await store.add([{ rollout_id: 'live', step: 1, role: 'assistant', content: 'live', user_metadata: 'mine' }]);
  write({ [one]: verl(1, 'newer') });
  expect(await run(one, ofOne)).toMatchObject({ rollouts: 1, new_records: 2, replaced_rollouts: 1 });
  expect(await replies()).toEqual(['live', 'newer', 'other']);
});

test("a file that is used again for another step or dataset replaces nothing; a step's file is replaced whole", async () => {
  const { take, replies } = await setUp();
  const of = (data_source: string) => jsonl({ input: 'q', output: data_source, score: 1, step: 9, data_source });
  await take({ 'latest.jsonl': chat('a', { step: 1, dataset: 'x' }), '9.jsonl': of('old') });
  await take({ 'latest.jsonl': chat('b', { step: 2, dataset: 'x' }), '9.jsonl': of('newer') });
  await take({ 'latest.jsonl': chat('c', { step: 2, dataset: 'y' }) });
  expect(await replies()).toEqual(['a', 'b', 'c', 'newer']);
});

test('a rollout that another file still holds stays', async () => {
  const { take, replies, attempt } = await setUp();
  await take({ 'a.jsonl': verl(1, 'both'), 'b.jsonl': verl(1, 'both') });
  await take({ 'a.jsonl': verl(1, 'newer') });
  expect([await replies(), await attempt()]).toEqual([['both', 'newer'], 0]);
});

test('a file that was cut short replaces nothing, and a sound one with fewer rows does', async () => {
  const { take, replies } = await setUp();
  await take({ '1.jsonl': verl(1, 'a', 'b') });
  await take({ '1.jsonl': verl(1, 'a', 'b').slice(0, -9) });
  expect(await replies()).toEqual(['a', 'b']);
  await take({ '1.jsonl': verl(1, 'a') });
  expect(await replies()).toEqual(['a']);
});

test('a folder that is refused replaces nothing', async () => {
  const { take, replies } = await setUp();
  await take({ 'a/1.jsonl': verl(1, 'old') });
  await take({ 'a/1.jsonl': verl(1, 'newer'), 'b/1.jsonl': verl(1, 'rival') });
  expect(await replies()).toEqual(['old']);
});

test('a file is the same one when it is packed, and within an archive', async () => {
  const { take, replies, folder } = await setUp();
  await take({ '1.jsonl': verl(1, 'old'), 'more.zip': zip({ '2.jsonl': verl(2, 'old') }) });
  rmSync(join(folder, '1.jsonl'));
  await take({ '1.jsonl.gz': gzipSync(verl(1, '1')), 'more.zip': zip({ '2.jsonl': verl(2, '2') }) });
  expect(await replies()).toEqual(['1', '2']);
});

test('a folder that was moved is the same one, and another run that begins alike is not', async () => {
  const { write, run, replies, folder, said } = await setUp();
  write({ 'a/1.jsonl': verl(1, '1'), 'a/2.jsonl': verl(2, 'old') });
  await run('a');
  renameSync(join(folder, 'a'), join(folder, 'b'));
  write({ 'b/2.jsonl': verl(2, '2'), 'b/3.jsonl': verl(3, '3'), 'b/4.jsonl': verl(4, '4') });
  await run('b');
  expect(await replies()).toEqual(['1', '2', '3', '4']);
  write({ 'c/3.jsonl': verl(3, '3'), 'c/4.jsonl': verl(4, 'other') });
  await run('c');
  expect(await replies()).toEqual(['1', '2', '3', '4', 'other']);
  expect(said.at(-1)).toContain('"rollout-store rewind run --step 4"');
});

test('the store learns no folder above a file', async () => {
  const { take, store, folder } = await setUp();
  await take({ 'private/1.jsonl': verl(1, '1'), 'private/more.zip': zip({ 'in/2.jsonl': verl(2, '2') }) });
  const { records } = await store.list();
  expect(
    records.flatMap(({ user_metadata }) => (user_metadata ? JSON.parse(user_metadata).imported.file : [])),
  ).toEqual(['1.jsonl', 'more.zip/in/2.jsonl']);
  expect(JSON.stringify(records)).not.toMatch(new RegExp(`private|${basename(folder)}`));
});

test.each([
  ['another machine with a folder of the same path', true, true, ['newer', 'old']],
  ['another machine that shares the folder', true, false, ['newer']],
  ['the same machine, which has made the folder again,', false, true, ['newer']],
])('after %s imports a step, the store has the right attempts', async (_, isOtherMachine, isOtherFolder, expected) => {
  const { take, replies, folder, said } = await setUp();
  await take({ 'dumps/1.jsonl': verl(1, 'old') });
  if (isOtherFolder) renameSync(join(folder, 'dumps'), join(folder, '.elsewhere'));
  if (isOtherMachine) {
    const hostname = vi.spyOn(os, 'hostname').mockReturnValue('another');
    syncBuiltinESMExports();
    onTestFinished(() => {
      hostname.mockRestore();
      syncBuiltinESMExports();
    });
  }
  await take({ 'dumps/1.jsonl': verl(1, 'newer') });
  expect(await replies()).toEqual(expected);
  expect(said).toEqual([expect.stringContaining(expected.length > 1 ? 'from elsewhere too' : 'replaces 1 rollout')]);
});

test('a rank whose folder is gone is not taken for one that shares a row with it', async () => {
  const { write, run, replies, folder } = await setUp();
  write({ 'rank0/1.jsonl': verl(1, 'both', 'zero'), 'rank1/1.jsonl': verl(1, 'both', 'one') });
  await run('rank0');
  rmSync(join(folder, 'rank0'), { recursive: true });
  await run('rank1');
  expect(await replies()).toEqual(['both', 'one', 'zero']);
});

test("ms-swift's later start holds, in whichever order the folders are imported, until it is deleted", async () => {
  const { write, run, replies, attempt, folder } = await setUp();
  const [first, second] = ['v9-20260101-090000', 'v10-20260101-100000'];
  write({
    [`${first}/completions.jsonl`]: swift(1, '1') + swift(2, 'old'),
    [`${second}/completions.jsonl`]: swift(2, '2'),
  });
  for (const path of [second, first, '']) await run(path);
  expect([await replies(), await attempt()]).toEqual([['1', '2'], 0]);
  rmSync(join(folder, second), { recursive: true });
  await run();
  expect(await replies()).toEqual(['1', 'old']);
});

test('two imports that replace at once both end right', async () => {
  const { write, run, replies } = await setUp();
  for (const reply of ['old', 'newer']) {
    write({ 'a.jsonl': verl(1, `a ${reply}`), 'b.jsonl': verl(1, `b ${reply}`) });
    await Promise.all([run('a.jsonl'), run('b.jsonl')]);
  }
  expect(await replies()).toEqual(['a newer', 'b newer']);
});

test('a step that is run again has the groups that it would have alone', async () => {
  const line = (reply: string) =>
    jsonl({ step: [1, 1], prompt: ['q', 'q'], completion: [reply, '?'], Exact: [1, 0], advantages: [0.7, -0.7] });
  const [resumed, alone] = [await read(line('old') + line('newer')), await read(line('newer'))];
  expect(resumed.records.at(-1).group_id).toBe(alone.records.at(-1).group_id);
});

test('a dry run sums up the later attempt of a log', async () => {
  const folder = writeFiles({ 'completions.jsonl': RESUMED });
  const result = await runImport(undefined, 'run', [folder], {}, { update() {}, warn() {} });
  expect(result).toMatchObject({ rollouts: 3, records: 6, summary: [{ last_step: 3 }] });
});

test('the undo that an import names gives the store as it was before', async () => {
  const { url, take, write, folder, replies } = await setUp();
  await take({ '1.jsonl': verl(1, '1 old'), '2.jsonl': verl(2, '2 old') });
  write({ '1.jsonl': verl(1, '1'), '2.jsonl': verl(2, '2'), '3.jsonl': verl(3, '3') });
  const { stdout, stderr } = await runCli(url, ['import', 'run', folder]);
  expect(stdout).toContain('They replace 2 rollouts of an earlier attempt.');
  const [, undo = ''] = /"rollout-store (.*)"/.exec(stderr) ?? [];
  await runCli(url, [...undo.split(' '), '--yes']);
  expect(await replies()).toEqual(['1 old', '2 old']);
});

longTest('a log on standard input gives the later attempt too', async () => {
  const { url, replies, attempt } = await setUp();
  const pipe = async (log: string) => {
    const args = [...programOf('bin/rollout-store.ts'), 'import', 'run', '--json', '--url', url];
    const running = promisify(execFile)(process.execPath, args, { cwd: PROJECT_ROOT });
    running.child.stdin?.end(log);
    return JSON.parse((await running).stdout);
  };
  await pipe(swift(1, '1') + swift(2, '2 old'));
  expect(await pipe(RESUMED)).toMatchObject({ rollouts: 3, new_records: 4, replaced_rollouts: 1 });
  expect(await pipe(RESUMED)).toMatchObject({ new_records: 0, replaced_rollouts: 0 });
  expect([await replies(), await attempt()]).toEqual([['1', '2', '3'], 1]);
});
