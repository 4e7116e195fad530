import { execFile } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { gzipSync } from 'node:zlib';
import { expect, test, vi } from 'vitest';
import { describeImport } from '../../clients/cli/import/describe.ts';
import type { DumpOptions } from '../../clients/cli/import/dump.ts';
import { runImport } from '../../clients/cli/import/run.ts';
import { RolloutClient } from '../../clients/typescript/client.ts';
import { MIB } from '../../lib/base/limits.ts';
import { folderBackend, storedKeys } from '../support/backends.ts';
import { runCli } from '../support/cli.ts';
import { programOf } from '../support/processes.ts';
import { serve } from '../support/serve.ts';
import { longTest } from '../support/size.ts';
import { PROJECT_ROOT } from '../support/tools.ts';
import { FIXTURES, fixture, jsonl, read, writeFiles } from './read.ts';

async function setUp(files: Record<string, string | Buffer> = {}) {
  const env = folderBackend.newEnv();
  const { url, api } = await serve(env);
  const folder = writeFiles(files);
  const client = new RolloutClient({ url });
  const run = (paths: string[], options: DumpOptions = {}) =>
    runImport(client, 'run', paths, options, { update() {}, warn() {} });
  return { env, url, folder, run, store: api.store(), client };
}

const step = (number: number) => jsonl({ input: 'a', output: 'b', score: 1, step: number });

test('import creates the store and leaves the records visible, and importing again adds nothing', async () => {
  const { run, store, client } = await setUp();
  expect(await run([FIXTURES])).toMatchObject({ files: 7, rollouts: 17, records: 45, new_records: 45, errors: [] });
  const [image] = await store.ids({ filters: { artifact_type: 'image' } });
  expect(await client.store('run').blob(image)).toEqual(Buffer.from('iVBORw0KGgo=', 'base64'));
  expect(await run([FIXTURES])).toMatchObject({ records: 45, new_records: 0, conflicting_records: 0 });
  expect(await store.observe()).toMatchObject({ row_count: 45, unflushed_rows: 0, conflicting_rows: 0 });
  const changed = await run([join(FIXTURES, 'records.jsonl')], { step: 2 });
  expect(changed).toMatchObject({ new_records: 0, conflicting_records: 2 });
});

test.each([undefined, 'verl' as const])('a folder is read in natural order, with --format %s', async (format) => {
  const { run, store, folder } = await setUp({
    '10.jsonl': step(10),
    '9.jsonl.gz': gzipSync(step(9)),
    'later/11.JSONL': step(11),
    'metadata.json': '{\n  "env_id": "doors"\n}',
    'names.json': '[\n  "a",\n  "b"\n]',
    'train.log': 'hello',
    '.cache/1.jsonl': step(1),
  });
  symlinkSync(folder, join(folder, 'loop'));
  const { errors, skipped_files } = await run([folder], { format });
  expect(errors).toEqual([]);
  expect(skipped_files.sort()).toEqual(['metadata.json', 'names.json', 'train.log'].map((name) => join(folder, name)));
  expect((await store.list()).records.map((record) => record.step)).toEqual([9, 9, 10, 10, 11, 11]);
});

test('a damaged file in a folder is an error, and is not passed over as no dump', async () => {
  const { run, folder } = await setUp({ '1.jsonl': step(1), '2.jsonl': '7\n{"input":' });
  expect(await run([folder])).toMatchObject({ records: 2, errors: [expect.stringContaining('2.jsonl:2: not valid')] });
});

test('a wrong path, or nothing to import, is an error and creates no store', async () => {
  const { run, folder, client } = await setUp({ 'empty.jsonl': '', 'metadata.json': '{"a":1}' });
  await expect(run([FIXTURES, join(folder, 'typo')])).rejects.toThrow('typo: no such file or folder');
  expect((await run([folder])).errors).toEqual(['Found no rollout to import.']);
  expect((await run([join(folder, 'metadata.json')])).errors).toEqual([expect.stringContaining('no known format')]);
  expect(await client.listStores()).toEqual([]);
});

const LARGE = jsonl(
  ...['a', 'b'].flatMap((rollout_id) =>
    [0, 1, 2].map((at) => ({ id: rollout_id + at, rollout_id, content: 'x'.repeat(at < 2 ? 4 * MIB : 1) })),
  ),
);

longTest('a large file goes as several adds, in order, each with whole rollouts', async () => {
  const { run, folder, store, client } = await setUp({ 'large.jsonl': LARGE });
  const sent = vi.spyOn(client.store('run').remote, 'postAnySize');
  await run([folder]);
  expect(sent.mock.settledResults.map(({ value }) => value.ids.join())).toEqual(['a0,a1,a2', 'b0,b1,b2']);
  expect(await store.ids({ columns: 'id' })).toEqual(['a0', 'a1', 'a2', 'b0', 'b1', 'b2']);
});

longTest('an add that fails in the background fails the import, and nothing is sent after it', async () => {
  const { run, folder, client, env } = await setUp({ 'large.jsonl': LARGE });
  vi.spyOn(client.store('run').remote, 'postAnySize').mockRejectedValueOnce(new Error('refused'));
  await expect(run([folder])).rejects.toThrow('refused');
  expect(await storedKeys(env, 'wal/')).toEqual([]);
});

test('a bad line is reported by file and number, the rest is imported, and the exit status is 1', async () => {
  const { url, folder, store } = await setUp({ '1.jsonl': `${step(1)}{"input":\n${step(2)}` });
  const { code, stdout, stderr } = await runCli(url, ['import', 'run', folder, '--dataset', 'sums', '--step', '7']);
  expect(code).toBe(1);
  expect(stderr).toContain(`${join(folder, '1.jsonl')}:2: not valid JSON`);
  expect(stdout).toContain('Imported 2 rollouts from 1 file (verl) into run: 4 records, 4 new.');
  expect(stdout).toMatch(/verl +sums +2 +1 +1 \(step 7\) +1 +0/);
  expect(await store.ids({ filters: { dataset: 'sums', step: 7 } })).toHaveLength(4);
});

longTest('standard input may be gzipped Parquet, and --json answers the counts', async () => {
  const { url, store } = await setUp();
  const args = ['import', 'run', '--json', '--url', url, '--reward-columns', 'tidy format, level'];
  const running = promisify(execFile)(process.execPath, [...programOf('bin/rollout-store.ts'), ...args], {
    cwd: PROJECT_ROOT,
  });
  running.child.stdin?.end(gzipSync(fixture('trl.parquet')));
  expect(JSON.parse((await running).stdout)).toMatchObject({ formats: ['trl'], rollouts: 3, new_records: 6 });
  expect((await store.list()).records.flatMap(({ reward }) => reward ?? [])).toEqual([1.5, 1.25, 2.5]);
});

test('a dry run needs no server, and gives the figures', async () => {
  const folder = writeFiles({ '1.jsonl': step(1), '2.jsonl': jsonl({ input: 'a', output: 'c', score: 0, step: 2 }) });
  const { summary } = await runImport(undefined, 'run', [folder], {}, { update() {}, warn() {} });
  expect(summary).toMatchObject([{ format: 'verl', rollouts: 2, groups: 2, steps: 2, reward_mean: 0.5 }]);
});

test('what a store holds under the ids that imports give is not stored again, and another reading is reported', async () => {
  const turn = (uid: string) => ({ input: 'a', output: uid, score: 1, step: 4, uid });
  const { run, client, folder, store } = await setUp({
    'validation/4.jsonl': jsonl(turn('p_0_0'), turn('p_0_1')),
    'same.jsonl': jsonl({ messages: [{ role: 'user', content: 'hi', x: [null, '\ud800'] }] }),
  });
  // Stores hold these ids, so they must never change.
  const [turns, same] = ['0e2252ce53d2ceb3067482ef', 'd29d2707226e86fcddb887cf'];
  await (await client.createStore('run')).add([
    { id: `${turns}-0`, rollout_id: turns, step: 4, role: 'user' },
    { id: `${same}-0`, rollout_id: same, role: 'user', content: 'hi', metadata: { x: [null, '\ud800'] } },
  ]);
  expect(await run([folder])).toMatchObject({ rollouts: 2, new_records: 0, changed_rollouts: 1, errors: [] });
  expect(await store.observe()).toMatchObject({ row_count: 2, conflicting_rows: 0 });
});

test('an episode that was stored with whole prompts gets no record with new tokens alone', async () => {
  const { run, client, store } = await setUp();
  const { records } = await read(fixture('verifiers.jsonl'));
  // As an import that was cut short, of a release that wrote no links.
  await (await client.createStore('run')).add(records.slice(0, 3).map(({ parent_id: _, ...record }) => record));
  expect(await run([join(FIXTURES, 'verifiers.jsonl')])).toMatchObject({
    new_records: 3,
    changed_rollouts: 1,
    errors: [],
  });
  expect(await store.observe()).toMatchObject({ row_count: 6, conflicting_rows: 0 });
});

test('other weights for what is stored change nothing, and are reported', async () => {
  const { run, store } = await setUp();
  const path = join(FIXTURES, 'trl.parquet');
  await run([path]);
  const result = await run([path], { rewardWeights: new Map([['accuracy', 2]]) });
  expect(result).toMatchObject({ new_records: 0, changed_rollouts: 3 });
  expect(describeImport(result, false)).toContain('import into a new store');
  expect(await store.observe()).toMatchObject({ row_count: 6, conflicting_rows: 0 });
});

test('the chat export keeps tool use from Anthropic, and counts what it has no place for', async () => {
  const messages = [
    {
      role: 'user',
      content: [
        { type: 'text', text: 'Hear this.' },
        { type: 'input_audio', input_audio: {} },
      ],
    },
    { role: 'assistant', content: [{ type: 'tool_use', id: 't', name: 'listen', input: {} }] },
    { role: 'user', content: [{ type: 'tool_result', tool_use_id: 't' }] },
    { role: 'exit', content: 'done' },
  ];
  const { run, folder, url } = await setUp({ 'a.jsonl': jsonl({ system: 'Listen.', messages }) });
  await run([folder]);
  const { stdout, stderr } = await runCli(url, ['export', 'run', '--format', 'chat']);
  expect(JSON.parse(stdout).messages).toMatchObject([
    { role: 'system' },
    { role: 'user', content: 'Hear this.' },
    { role: 'assistant', tool_calls: [{ id: 't' }] },
    { role: 'tool', tool_call_id: 't', content: '' },
  ]);
  expect(stderr).toContain('parts of the type "input_audio" (1), messages with the role "exit" (1)');
});
