import { appendFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test, vi } from 'vitest';
import { Follower } from '../../clients/cli/import/follow/follower.ts';
import { Report } from '../../clients/cli/import/report.ts';
import { runImport } from '../../clients/cli/import/run.ts';
import { findSources } from '../../clients/cli/import/sources.ts';
import { RolloutClient } from '../../clients/typescript/client.ts';
import { folderBackend } from '../support/backends.ts';
import { spawnScript } from '../support/processes.ts';
import { serve } from '../support/serve.ts';
import { longTest } from '../support/size.ts';
import { fixture, jsonl, writeFiles } from './read.ts';

async function setUp() {
  const { url } = await serve(folderBackend.newEnv());
  const client = new RolloutClient({ url });
  const folder = writeFiles({});
  const said: string[] = [];
  const start = () => {
    const follower = new Follower(client, 'run', {}, new Report({ warn: (message) => said.push(message) }));
    return async () => follower.pass(await findSources([folder]));
  };
  const stored = async (name = 'run') => {
    const records = [];
    for await (const { position: _p, created_at: _c, ...record } of client.store(name).records()) records.push(record);
    return records.sort((a, b) => a.id.localeCompare(b.id));
  };
  const importedOnce = async () => {
    await runImport(client, 'once', [folder], {}, { update() {}, warn() {} });
    return stored('once');
  };
  const replies = async () =>
    (await stored()).flatMap(({ role, content }) => (role === 'assistant' ? [content] : [])).sort();
  const write = (files: Record<string, string | Uint8Array>) => writeFiles(files, folder);
  return { url, folder, said, start, stored, importedOnce, replies, write, client };
}

const row = (step: number, output: string, more = {}) => ({ input: 'é', output, score: 1, step, ...more });
const ATIF = JSON.stringify({ schema_version: 'ATIF-v1.6', steps: [{ source: 'agent', message: 'dug' }] }, null, 1);
const FILES = {
  'rollouts/1.jsonl': jsonl(...['p_0_0', 'p_0_1', 'p_0_2', 'p_1_0'].map((uid) => row(1, uid, { uid }))),
  'rollouts/2.jsonl': jsonl(row(2, 'same'), row(2, 'same'), row(2, 'same')).trim(),
  'validation/2.jsonl.gz': gzipSync(jsonl(row(2, 'same'))),
  'trl.parquet': fixture('trl.parquet'),
  'dig__a/agent/trajectory.json': ATIF,
  'dig__a/result.json': '{"task_name":"dig","verifier_result":{"rewards":{"reward":1}}}',
};

/** Writes a third of a file at a time, cut at any byte. */
async function writeInPieces(folder: string, afterEach: (nth: number) => Promise<void>) {
  let nth = 0;
  for (const [name, content] of Object.entries(FILES)) {
    const bytes = Buffer.from(content);
    writeFiles({ [name]: '' }, folder);
    for (let at = 0, size = Math.ceil(bytes.length / 3); at < bytes.length; at += size) {
      appendFileSync(join(folder, name), bytes.subarray(at, at + size));
      await afterEach(nth++);
    }
  }
}

test('a folder that is written in pieces, with two restarts, ends equal to one import of it', async () => {
  const { folder, start, stored, importedOnce, said, client } = await setUp();
  let pass = start();
  await writeInPieces(folder, async (nth) => {
    if (nth === 2 || nth === 5) pass = start();
    await pass();
  });
  expect(await stored()).toHaveLength(23);
  expect(await stored()).toEqual(await importedOnce());
  expect(await client.store('run').observe()).toMatchObject({ duplicate_rows: 0, conflicting_rows: 0 });
  expect(said.filter((message) => !message.includes('TRL') && !message.includes('reward is taken'))).toEqual([]);
});

longTest('the command, killed twice, ends equal to one import too', async () => {
  const { url, folder, stored, importedOnce } = await setUp();
  const spawn = () => spawnScript('bin/rollout-store.ts', { ROLLOUT_URL: url }, ['import', 'run', '--follow', folder]);
  let child = spawn();
  const says = (text: string) => child.waitFor(text, () => child.output.stderr.includes(text) || undefined);
  await writeInPieces(folder, async (nth) => {
    if (nth !== 1 && nth !== 4) return;
    await says('Added');
    await child.stop('SIGKILL');
    child = spawn();
  });
  await says('Following');
  expect(await child.stop('SIGINT')).toMatchObject({ code: 0 });
  expect(child.output.stdout).toContain('Imported 10 rollouts');
  expect(await stored()).toEqual(await importedOnce());
});

test('rows whose sending failed are sent by the next pass, once', async () => {
  const { start, write, replies, client } = await setUp();
  const pass = start();
  write({ '1.jsonl': jsonl(row(1, 'a')) });
  await pass();
  write({ '1.jsonl': jsonl(row(1, 'a'), row(1, 'a')) });
  vi.spyOn(client.store('run').remote, 'postAnySize').mockRejectedValueOnce(new Error('down'));
  await expect(pass()).rejects.toThrow('down');
  await pass();
  expect(await replies()).toEqual(['a', 'a']);
});

test('a file that is written again with the same rows replaces nothing on the way', async () => {
  const { start, write, replies, client } = await setUp();
  const pass = start();
  for (const rows of [['a', 'b'], [], ['a'], ['a', 'b']]) {
    write({ '1.jsonl': jsonl(...rows.map((output) => row(1, output))) });
    await pass();
  }
  expect([await replies(), (await client.store('run').observe()).rewinds]).toEqual([['a', 'b'], []]);
});

test('a file that is away for a while, and comes back packed, replaces nothing', async () => {
  const { start, write, replies, folder } = await setUp();
  const pass = start();
  write({ 'a.jsonl': jsonl(row(1, 'a')) });
  await pass();
  rmSync(join(folder, 'a.jsonl'));
  write({ 'b.jsonl': jsonl(row(1, 'b')) });
  await pass();
  write({ 'a.jsonl.gz': gzipSync(jsonl(row(1, 'a'))) });
  await pass();
  expect(await replies()).toEqual(['a', 'b']);
});

test('a rollout whose later turn is rewritten after its first gets both again', async () => {
  const { start, write, replies } = await setUp();
  const pass = start();
  for (const turns of [['a', 'old'], ['a'], ['a', 'new']]) {
    write({ '1.jsonl': jsonl(...turns.map((output, at) => row(1, output, { uid: `p_0_${at}` }))) });
    await pass();
  }
  expect(await replies()).toEqual(['a', 'new']);
});

test('rows that come between the two readings of a file are sent by the next pass', async () => {
  const { start, write, replies, client } = await setUp();
  const pass = start();
  write({ '1.jsonl': jsonl(row(1, 'a')) });
  const store = client.store('run');
  const flush = store.flush.bind(store);
  vi.spyOn(store, 'flush').mockImplementationOnce(() => {
    write({ '1.jsonl': jsonl(row(1, 'a'), row(1, 'b')) });
    return flush();
  });
  await pass();
  await pass();
  expect(await replies()).toEqual(['a', 'b']);
});

test("a second folder with the same steps is refused whole, and the first one's rollouts stay", async () => {
  const { start, write, replies, said } = await setUp();
  const pass = start();
  write({ 'a/2.jsonl': jsonl(row(2, 'first')) });
  await pass();
  write({ 'b/2.jsonl': jsonl(row(2, 'second')), 'b/3.jsonl': jsonl(row(3, 'second')) });
  await pass();
  expect([said, await replies()]).toEqual([[expect.stringContaining('--dataset of its own')], ['first']]);
});

test('a follower goes on after an undo, and leaves it undone', async () => {
  const { start, write, replies, client } = await setUp();
  const [pass, store] = [start(), client.store('run')];
  for (const output of ['old', 'newer']) {
    write({ '1.jsonl': jsonl(row(1, output)) });
    await pass();
  }
  await store.rewind({ to: (await store.observe()).rewinds[0]?.version as number });
  write({ '2.jsonl': jsonl(row(2, 'next')) });
  await pass();
  expect(await replies()).toEqual(['next', 'old']);
});
