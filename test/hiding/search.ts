import { gunzipSync } from 'node:zlib';
import { folderOf } from '../../lib/format/keys.ts';
import { decodeRows } from '../../lib/record/arrow/decode.ts';
import { STORED_COLUMNS } from '../../lib/record/fields.ts';
import { listAll } from '../../lib/storage/object-store.ts';
import type { TableRuntime } from '../../lib/store/state/runtime.ts';

/** Every key whose bytes hold the text, and every table, named or not, that holds it once decoded. */
export async function whereIs({ objects, tables }: TableRuntime, text: string): Promise<string[]> {
  const keys = (await listAll(objects, '')).map(({ key }) => key);
  const found: string[] = [];
  for (const key of keys) {
    const body = Buffer.from((await objects.get(key)) ?? []);
    if (key.includes(text) || (key.endsWith('.gz') ? gunzipSync(body) : body).includes(text)) found.push(key);
  }
  for (const path of new Set(keys.map(folderOf).filter((path) => path.endsWith('.lance')))) {
    const rows = decodeRows(await tables.read(path, STORED_COLUMNS, { offset: 0, count: 1_000_000 }));
    const values = rows.flatMap((row) => [...Object.values(row), ...(row.metrics?.keys() ?? [])]);
    if (values.some((value) => String(value).includes(text))) found.push(path);
  }
  return found;
}
