import { execFileSync } from 'node:child_process';
import { constants, readdirSync, statSync } from 'node:fs';
import fs from 'node:fs/promises';
import { syncBuiltinESMExports } from 'node:module';
import { join } from 'node:path';
import { parquetReadObjects } from 'hyparquet';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { expect, onTestFinished, test, vi } from 'vitest';
import { canonicalJson } from '../../clients/cli/import/json.ts';
import { FILE_LIMITS } from '../../clients/cli/import/limits.ts';
import { readRows } from '../../clients/cli/import/rows.ts';
import { MIB } from '../../lib/base/limits.ts';
import { zip } from '../import/pack.ts';
import { jsonl, read, writeFiles } from '../import/read.ts';
import { newFolder } from '../support/backends.ts';
import { spawnScript } from '../support/processes.ts';
import { range } from '../support/records.ts';
import { longTest } from '../support/size.ts';
import { heapOf, repeated } from './capped.ts';
import { constantParquet } from './constant-parquet.ts';

const GOOD = jsonl({ input: 'q', output: 'a', score: 1 });
const HEAD = '{"input":"q","score":1,"output":';

/** With no size, the file is taken for a pipe. */
const entriesOf = (dump: Uint8Array) => readRows({ name: 'dump', path: join(writeFiles({ dump }), 'dump') });

async function dryRun(files: Record<string, string | Uint8Array>, heapMib: number) {
  const folder = writeFiles(files);
  const child = spawnScript('bin/rollout-store.ts', heapOf(heapMib), ['import', 'run', folder, '--dry-run', '--json']);
  await child.exited;
  expect(child.output.stderr).not.toContain('out of memory');
  const { rollouts, errors } = JSON.parse(child.output.stdout.replaceAll(`${folder}/`, ''));
  return { rollouts, errors };
}

test('rows that are too deep, too wide or too full are refused, and cost only themselves', async () => {
  const files = {
    '1.jsonl': `${HEAD}"a","x":${'['.repeat(100_000)}${']'.repeat(100_000)}}\n${GOOD}`,
    '2.jsonl.gz': repeated(`${HEAD}"a","x":[`, '{},', 5, '{}]}\n'),
    '3.jsonl.gz': repeated(`${HEAD}"a","x":[`, '1,', 20, '1]}\n'),
    '4.jsonl': `${HEAD}"a",${range(100_000).map((nth) => `"${nth}":0`)}}\n`,
    '5.jsonl.gz': repeated('{"messages":"[', '{},', 5, '{}]"}\n'),
  };
  expect(await dryRun(files, 128)).toEqual({
    rollouts: 1,
    errors: [
      '1.jsonl:1: nested more than 128 deep; flatten it',
      expect.stringContaining('2.jsonl.gz:1: holds more than 4000000 lists, objects and keys'),
      expect.stringContaining('3.jsonl.gz:1: holds more than 20000000 values'),
      expect.stringContaining('4.jsonl:1: has an object of more than 100000 keys'),
      expect.stringContaining('5.jsonl.gz:1: '),
    ],
  });
});

longTest('a long row is held as text twice at most, and one that names a text many times is refused', async () => {
  const sample = { id: 1, epoch: 1, target: '', messages: [{ role: 'user', content: 'q' }] };
  const files = {
    '1.jsonl.gz': repeated(`${HEAD}"`, 'x'.repeat(10), 6, '"}\n'),
    '2.jsonl': jsonl({ ...sample, attachments: { a: 'x'.repeat(MIB) }, store: Array(5000).fill('attachment://a') }),
    '3.jsonl.gz': repeated('{"messages":[', '{"role":"user"},', 0.1, '{"role":"user"}]}\n'),
  };
  expect(await dryRun(files, 170)).toEqual({
    rollouts: 1,
    errors: [
      expect.stringContaining('2.jsonl:1: messages[0]: over 127 MiB as JSON'),
      expect.stringContaining('3.jsonl.gz:1: holds more than 100000 messages'),
    ],
  });
});

test('a file is read up to the most rollouts that one may have', async () => {
  const limit = vi.spyOn(FILE_LIMITS, 'rollouts', 'get').mockReturnValue(2 as never);
  onTestFinished(() => limit.mockRestore());
  expect(await read(GOOD.repeat(2))).toMatchObject({ rewards: [1, 1], problems: [] });
  expect(await read(GOOD.repeat(4))).toMatchObject({
    rewards: [1, 1],
    problems: [expect.stringContaining('dump:3: not read from here on')],
  });
});

test('an archive whose dumps would fill the disk is not unpacked', async () => {
  const archive = zip(Object.fromEntries(range(10).map((nth) => [`${nth}.jsonl`, GOOD])), true);
  const room = vi.spyOn(fs, 'statfs').mockResolvedValue({ bavail: 15, bsize: GOOD.length } as never);
  syncBuiltinESMExports();
  onTestFinished(() => {
    room.mockRestore();
    syncBuiltinESMExports();
  });
  expect(await read(archive)).toMatchObject({ lines: [], problems: [expect.stringContaining('set TMPDIR')] });
});

test('a long text or list has the spelling that a short one has', () => {
  for (const value of [
    ...range(3).map((shift) => `${'x'.repeat(65_534 + shift)}😀\ud800"${'😀'.repeat(40_000)}`),
    range(131_072).map((at) => (at === 70_000 ? 'x' : at)),
  ])
    expect(canonicalJson({ value }) === JSON.stringify({ value })).toBe(true);
});

longTest('a small Parquet file that stands for a huge one is read a page at a time, or refused', async () => {
  const files = {
    '1.parquet': constantParquet({ rows: 30_000_000, items: 1, pages: 30 }),
    '2.parquet': constantParquet({ rows: 2_000_000, items: 100, pages: 2000 }),
    '3.parquet': constantParquet({ rows: 1, items: 1_000_000_000, pages: 1 }),
    '4.parquet': constantParquet({ rows: 1, items: 1_000_000_000, pages: 10_000, text: '' }),
    '5.parquet': constantParquet({ rows: 1, items: 100_000, pages: 1, text: 'x'.repeat(100_000) }),
  };
  expect((await dryRun(files, 256)).errors).toEqual([
    '1.parquet: holds more than 2000000 rollouts; split it, and import one part at a time',
    // The second is no dump, which its first thousand rows show.
    expect.stringContaining('3.parquet: row 1: at the column x.list.element, its pages come to over'),
    expect.stringContaining('4.parquet: row 1: holds more than 20000000 values'),
    expect.stringContaining('5.parquet: row 1: over 256 MiB'),
  ]);
});

test('Parquet gives the rows that its library gives, wherever pages and groups end', async () => {
  const cells = <T>(make: (row: number) => T) => range(300).map((row) => (row % 7 === 3 ? null : make(row)));
  const list = (name: string) => [
    { name, repetition_type: 'OPTIONAL', converted_type: 'LIST', num_children: 1 } as const,
    { name: 'list', repetition_type: 'REPEATED', num_children: 1 } as const,
  ];
  const text = { type: 'BYTE_ARRAY', converted_type: 'UTF8', repetition_type: 'OPTIONAL' } as const;
  const written = parquetWriteBuffer({
    schema: [
      { name: 'root', num_children: 2 },
      { name: 'text', ...text },
      ...list('turns'),
      { name: 'element', repetition_type: 'OPTIONAL', num_children: 2 },
      { name: 'role', ...text },
      ...list('tokens'),
      { name: 'element', type: 'INT32', repetition_type: 'OPTIONAL' },
    ],
    columnData: [
      { name: 'text', data: cells((row) => `é${row}`) },
      {
        name: 'turns',
        data: cells((row) => range(row % 4).map((at) => ({ role: at ? 'a' : null, tokens: range(row % 50) }))),
      },
    ],
    pageSize: 200,
    rowGroupSize: 130,
  });
  const spanning = constantParquet({ rows: 3, items: 10, pages: 5 });
  for (const file of [written, new Uint8Array(spanning).buffer]) {
    const rows = [];
    for await (const entry of entriesOf(Buffer.from(file))) rows.push('row' in entry ? entry.row.value : entry);
    expect(rows).toEqual(await parquetReadObjects({ file }));
  }
});

test('of an archive, only the dumps are unpacked whole, and what seems to hold rollouts is still named', async () => {
  const large = 'x'.repeat(MIB);
  const members = {
    'a.jsonl': GOOD + ' '.repeat(MIB),
    'model.safetensors': large,
    'old.zip': large,
    '.git/a.json': large,
  };
  const sizes = [];
  for await (const entry of entriesOf(zip(members)))
    if ('folder' in entry) sizes.push(...Object.keys(members).map((name) => statSync(join(entry.folder, name)).size));
  expect(sizes).toEqual([GOOD.length + MIB, 65_536, 65_536, 65_536]);
  expect((await read(zip({ ...members, 'rollouts.pt': large }))).problems).toEqual([
    expect.stringContaining('old.zip: an archive within an archive'),
    expect.stringContaining('rollouts.pt: seems to hold rollouts'),
  ]);
});

test.each([
  ['SIGINT', 'PK\x03\x04'],
  ['SIGTERM', 'PAR1'],
] as const)('%s leaves nothing in the temporary folder', async (signal, magic) => {
  const [TMPDIR, pipe] = [newFolder(), join(newFolder(), 'pipe')];
  execFileSync('mkfifo', [pipe]);
  // It stays open, so the import is still copying when the signal comes.
  const writer = await fs.open(pipe, constants.O_RDWR);
  onTestFinished(() => writer.close());
  await writer.write(magic.repeat(9));
  const left = () => readdirSync(TMPDIR).filter((name) => name.startsWith('rollout-store-'));
  const child = spawnScript('bin/rollout-store.ts', { TMPDIR }, ['import', 'run', pipe, '--dry-run']);
  await child.waitFor('its temporary folder', () => left()[0]);
  expect([await child.stop(signal), left()]).toEqual([{ code: null, signal }, []]);
});
