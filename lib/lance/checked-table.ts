import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { ObjectStore } from '../storage/object-store.ts';
import type { CheckedTable, Tables } from '../store/state/tables.ts';
import { checkFiles } from '../store/tables/check.ts';
import { explain } from './explain.ts';

/**
 * Downloads a table into `scratch`, checking each file, and reads it from there. So Lance never sees a bad file, which
 * it may take for a request to allocate anything, and a table is downloaded once.
 */
export async function fetchChecked(
  objects: ObjectStore,
  path: string,
  scratch: string,
  tablesIn: (folder: string) => Tables,
): Promise<CheckedTable> {
  let directory: string | undefined;
  const discard = async (): Promise<void> => {
    if (directory) await rm(directory, { recursive: true, force: true });
  };
  try {
    await mkdir(scratch, { recursive: true });
    const folder = await mkdtemp(join(scratch, 'rollout-store-'));
    directory = folder;
    const keep = async (file: string, body: Uint8Array): Promise<void> => {
      const target = join(folder, path, file);
      await mkdir(dirname(target), { recursive: true });
      await writeFile(target, body);
    };
    await checkFiles(objects, path, { skipsIndexes: true, keep });
    const tables = tablesIn(folder);
    return { read: (...request) => tables.read(...request), discard };
  } catch (error) {
    await discard();
    throw explain(error, `fetch ${objects.uri(path)}`);
  }
}
