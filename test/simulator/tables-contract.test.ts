import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { FILE_SUMS } from '../../lib/format/file-sums.ts';
import { LanceTables } from '../../lib/lance/lance-tables.ts';
import { decodeRows } from '../../lib/record/arrow/decode.ts';
import { encodeRows } from '../../lib/record/arrow/encode.ts';
import { type Row, STORED_COLUMNS } from '../../lib/record/fields.ts';
import { FolderStore } from '../../lib/storage/folder.ts';
import { listAll, type ObjectStore } from '../../lib/storage/object-store.ts';
import type { Selection, Tables } from '../../lib/store/state/tables.ts';
import { MemoryObjects } from './memory-objects.ts';
import { MemoryTables } from './memory-tables.ts';

const PATH = 'base/run-0123456789abcdef/1-0123456789abcdef.lance';
const ROWS: Row[] = [
  { position: 10, id: 'a', rollout_id: 'x', step: 0, output_tokens: Int32Array.of(1, 2) },
  { position: 11, id: "b'", rollout_id: 'x', step: 1, content: 'héllo' },
  { position: 12, id: 'c', rollout_id: 'y' },
  { position: 13, id: 'd', rollout_id: 'y', step: 1, reward: 0.5 },
  { position: 14, id: 'e', rollout_id: 'z', step: 3 },
];
const slices = () => [ROWS.slice(0, 2), ROWS.slice(2)].map((rows) => [encodeRows(rows, STORED_COLUMNS)]);

function inMemory(): { objects: ObjectStore; tables: Tables } {
  const objects = new MemoryObjects();
  return { objects, tables: new MemoryTables(objects, new Map()) };
}

function onLance(): { objects: ObjectStore; tables: Tables } {
  const folder = mkdtempSync(join(tmpdir(), 'tables-contract-'));
  const objects = new FolderStore(folder);
  onTestFinished(async () => {
    await objects.close();
    rmSync(folder, { recursive: true });
  });
  return { objects, tables: new LanceTables({ objects, scratch: objects.scratch }) };
}

describe.for([
  ['in memory', inMemory],
  ['on Lance', onLance],
] as const)('tables %s', ([, open]) => {
  async function written() {
    const { objects, tables } = open();
    const bytes = await tables.write(PATH, slices());
    const read = async (selection: Selection, columns = STORED_COLUMNS) =>
      decodeRows(await tables.read(PATH, columns, selection));
    return { objects, bytes, read };
  }

  test('ranges and offsets come back in table order, with the columns asked for', async () => {
    const { read } = await written();
    expect(await read({ offset: 0, count: 5 })).toEqual(ROWS);
    expect(await read({ offset: 1, count: 2 }, ['id'])).toEqual([{ id: "b'" }, { id: 'c' }]);
    expect(await read({ offsets: [0, 3, 4] })).toEqual([ROWS[0], ROWS[3], ROWS[4]]);
  });

  test('a table is files under its path, and write answers their size, checksums aside', async () => {
    const { objects, bytes } = await written();
    const files = await listAll(objects, 'base/');
    expect(files.filter(({ key }) => !key.startsWith(`${PATH}/`))).toEqual([]);
    const ownFiles = files.filter(({ key }) => key !== `${PATH}/${FILE_SUMS}`);
    expect(ownFiles.reduce((total, file) => total + file.bytes, 0)).toBe(bytes);
    expect(bytes).toBeGreaterThan(0);
  });

  test('a read fails once the files are gone, even after one that worked', async () => {
    const { objects, read } = await written();
    await read({ offset: 0, count: 1 });
    await objects.delete((await listAll(objects, 'base/')).map(({ key }) => key));
    await expect(read({ offset: 0, count: 5 })).rejects.toMatchObject({ code: 'INTERNAL' });
  });

  test('a write fails if its slices do, and leaves nothing to read', async () => {
    const { tables } = open();
    async function* failing() {
      yield* slices();
      throw new Error('the input broke');
    }
    await expect(tables.write(PATH, failing())).rejects.toThrow('the input broke');
    await expect(tables.read(PATH, ['id'], { offset: 0, count: 1 })).rejects.toMatchObject({ code: 'INTERNAL' });
  });
});
