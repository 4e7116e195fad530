import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import * as lancedb from '@lancedb/lancedb';
import { asyncBufferFromFile, parquetReadObjects } from 'hyparquet';
import { expect, test } from 'vitest';
import { RolloutClient } from '../../clients/typescript/index.ts';
import { decodeRows } from '../../lib/record/arrow/decode.ts';
import { folderBackend, newFolder } from '../support/backends.ts';
import { runCli } from '../support/cli.ts';
import { serve } from '../support/serve.ts';
import { useOwnSpool } from './own-spool.ts';

useOwnSpool();

const tool = (name: string, description = '') => ({ type: 'function', function: { name, description } });
const HEADER = '{"values":{"dtype":"U8","shape":[2],"data_offsets":[0,2]}}';
const TENSORS = {
  tensor_shapes: { values: { dtype: 'U8', shape: [2] } },
  binary_payload: Buffer.from([HEADER.length, 0, 0, 0, 0, 0, 0, 0, ...Buffer.from(HEADER), 0xff, 0x80]),
};

const told = (id: string, parent_id?: string) => ({ id, parent_id, role: 'user', content: id });
const reply = (id: string, parent_id: string | undefined, token: number, tools?: object[]) => ({
  id,
  parent_id,
  content: id,
  input_tokens: [token],
  output_tokens: [token],
  metadata: tools && { tools },
});

/** It branches after `a`, breaks its context at `c`, and starts a sub-agent. Then tensors are attached. */
const EPISODE = [
  told('q'),
  { ...reply('a', 'q', 1, [tool('look'), tool('dig')]), ...TENSORS },
  told('r', 'a'),
  reply('b', 'r', 2),
  told('s', 'a'),
  {
    ...reply('c', undefined, 3, [tool('look', 'again'), tool('fly')]),
    relationships: [{ relation: 'follows', target_id: 's' }],
  },
  { ...told('sub'), relationships: [{ relation: 'opens', target_id: 'e' }] },
  reply('d', 'sub', 4),
  { id: 'grade', role: 'grader', reward: 1 },
  ...['b', 'c'].map((parent_id) => ({ id: `on-${parent_id}`, parent_id, role: 'grader', ...TENSORS })),
].map((record, sequence_order) => ({ ...record, rollout_id: 'e', step: 1, sequence_order }));

async function filled() {
  const { url } = await serve(folderBackend.newEnv());
  const client = new RolloutClient({ url });
  const store = await client.createStore('run');
  await store.add(EPISODE, { flush: true });
  return { client, store, folder: newFolder(), cli: (...args: string[]) => runCli(url, args) };
}

test('a chat export has a line for each conversation, with its own tools, and trains a shared reply once', async () => {
  const { cli } = await filled();
  const { stdout, stderr } = await cli('export', 'run', '--format', 'chat');
  const said = ({ content, weight }: { content: string; weight?: number }) => (weight === 0 ? [content] : content);
  const lines = stdout.match(/.+/g)?.map((line) => JSON.parse(line));
  expect(lines?.map(({ messages, tools }) => [messages.map(said), tools])).toEqual([
    [
      ['q', 'a', 'r', 'b'],
      [tool('look'), tool('dig')],
    ],
    [
      ['q', ['a'], 's', 'c'],
      [tool('look', 'again'), tool('dig'), tool('fly')],
    ],
    [['sub', 'd'], undefined],
  ]);
  expect(stderr).toBe('Left out: tensors. --format jsonl keeps everything.\n');
});

test('a bad parent stops a chat export, which names the record and leaves no file, and show marks it', async () => {
  const { cli, store, folder } = await filled();
  await store.add([{ ...told('lost', 'nowhere'), rollout_id: 'f' }], { flush: true });
  const args = ['export', 'run', '--format', 'chat', '--out', join(folder, 'chat.jsonl')];
  const [exported, shown] = await Promise.all([cli(...args), cli('show', 'run', 'f')]);
  expect(exported).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/"lost" of the rollout "f".*"nowhere".*--exclude/),
  });
  expect(readdirSync(folder)).toEqual([]);
  expect(shown.stdout).toContain('[user]  its parent nowhere is missing');
  await store.annotate('f', { include_in_training: false });
  expect((await cli(...args)).stdout).toContain('3 conversations');
});

test('show prints each message once, under its conversation, and stats has the sequences where there are several', async () => {
  const { cli, store } = await filled();
  await store.add([{ ...reply('one', undefined, 1), rollout_id: 'plain', step: 2, reward: 0 }], { flush: true });
  const [show, all, plain] = await Promise.all([
    cli('show', 'run', 'e'),
    cli('stats', 'run'),
    cli('stats', 'run', '-w', 'step=2'),
  ]);
  expect(show.stdout.match(/^(==|\[| {2}\().*/gm)).toEqual([
    '== conversation 1 of 3 ==',
    '[user]  #1',
    '[assistant]  #2  1 token',
    '  (values: U8 [2], 68 bytes, in record a)',
    '[user]  #3',
    '[assistant]  #4  1 token',
    '== conversation 2 of 3, which goes on from #2 ==',
    '[user]  #5',
    '[assistant]  #6  1 token  the context broke here',
    '== conversation 3 of 3 ==',
    '[user]  #7',
    '[assistant]  #8  1 token',
    '== of the whole rollout ==',
    '[grader]  reward: 1',
    '[grader]',
    '  (values: U8 [2], 68 bytes, in record on-b)',
    '[grader]',
    '  (values: U8 [2], 68 bytes, in record on-c)',
  ]);
  const [names = [], ...rows] = all.stdout.match(/.+/g)?.map((line) => line.split(/ +/)) ?? [];
  expect(rows.map((row) => row[names.indexOf('sequences_mean')])).toEqual(['3', '1']);
  expect(plain.stdout).toMatch(/output_tokens_mean +groups/);
});

test('exports keep parents and tensors, and JSONL gives another store the same', async () => {
  const { cli, client, store, folder } = await filled();
  const path = (format: string) => join(folder, `run.${format}`);
  await Promise.all(['jsonl', 'parquet', 'lance'].map((format) => cli('export', 'run', '--out', path(format))));
  expect(await cli('import', 'copy', path('jsonl'))).toMatchObject({ code: 0 });
  const copy = client.store('copy');
  expect(await copy.list()).toEqual(await store.list());
  expect(await Promise.all(['a', 'on-c'].map((id) => copy.blob(id)))).toEqual([
    TENSORS.binary_payload,
    TENSORS.binary_payload,
  ]);
  expect((await copy.listRollouts()).rollouts).toMatchObject([{ num_sequences: 3 }]);

  const kept = (row: object) => {
    const { parent_id, tensor_shapes: shapes, binary_payload: bytes } = Object(row);
    return [parent_id ?? null, typeof shapes === 'string' ? JSON.parse(shapes) : (shapes ?? null), [...(bytes ?? [])]];
  };
  const parquet = await parquetReadObjects({ file: await asyncBufferFromFile(path('parquet')), utf8: false });
  const table = await (await lancedb.connect(folder)).openTable('run');
  for (const rows of [parquet, decodeRows((await table.query().toArrow()).batches)])
    expect(rows.map(kept)).toEqual(EPISODE.map(kept));
});
