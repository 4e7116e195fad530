// A table is called damaged only on what storage has answered: that a file is not there, or has other bytes than were
// written. A call that fails proves nothing, and is thrown as it is.

import pMap from 'p-map';
import { hasCode, RolloutStoreError } from '../../base/errors.ts';
import { checksumOf } from '../../format/checksum.ts';
import { decodeFileSums, FILE_SUMS, type FileSums } from '../../format/file-sums.ts';
import { nameOf } from '../../format/keys.ts';
import type { ObjectStore } from '../../storage/object-store.ts';

/** A data file holds a slice. */
const FILES_AT_ONCE = 4;
/** Damage on the way is likelier than damage at rest, so a file gets more than one chance. */
const READS_OF_A_BAD_FILE = 3;

export class DamagedTable extends RolloutStoreError {
  readonly path: string;
  readonly reason: string;

  constructor(objects: ObjectStore, path: string, reason: string) {
    const repair = `rollout-store repair ${nameOf(path.split('/')[1] ?? '')} --storage ${objects.uri('')}`;
    super(
      'INTERNAL',
      `The table ${objects.uri(path)} is damaged: ${reason}. Run "${repair} --from <a copy>" to restore it, ` +
        `or "${repair}" to give up its records so that they can be sent again.`,
    );
    this.path = path;
    this.reason = reason;
  }
}

/** A file's bytes, or what is wrong with it. */
export async function getIntact(
  objects: ObjectStore,
  key: string,
  isIntact: (body: Uint8Array) => boolean,
): Promise<Uint8Array | 'is missing' | 'is not as it was written'> {
  for (let reads = 1; ; reads++) {
    const body = await objects.get(key);
    if (body && isIntact(body)) return body;
    if (reads === READS_OF_A_BAD_FILE) return body ? 'is not as it was written' : 'is missing';
  }
}

export interface CheckOptions {
  /** Tables of formats 1 and 2 have Lance's indexes, which no read uses. */
  readonly skipsIndexes?: boolean;
  /** Is given each file that has passed, by its path within the table. */
  readonly keep?: (file: string, body: Uint8Array) => Promise<void>;
}

export async function readFileSums(objects: ObjectStore, path: string, { keep }: CheckOptions = {}): Promise<FileSums> {
  const body = await getIntact(objects, `${path}/${FILE_SUMS}`, (read) => sumsIn(read) !== undefined);
  if (typeof body === 'string') throw new DamagedTable(objects, path, `${FILE_SUMS} ${body}`);
  await keep?.(FILE_SUMS, body);
  return sumsIn(body) as FileSums;
}

/** Reads a table's files, and throws `DamagedTable` at the first that is missing or changed. */
export async function checkFiles(objects: ObjectStore, path: string, options: CheckOptions = {}): Promise<void> {
  const fetchFile = async (file: string, isIntact: (body: Uint8Array) => boolean): Promise<void> => {
    const body = await getIntact(objects, `${path}/${file}`, isIntact);
    if (typeof body === 'string') throw new DamagedTable(objects, path, `${file} ${body}`);
    await options.keep?.(file, body);
  };
  const sums = await readFileSums(objects, path, options);
  const files = Object.keys(sums).filter((file) => !(options.skipsIndexes && file.startsWith('_indices/')));
  const failures: unknown[] = [];
  // Waits for every file, so that nothing is still being kept when the caller clears up.
  await pMap(
    files,
    async (file) => {
      if (failures.length === 0)
        await fetchFile(file, (body) => checksumOf(body) === sums[file]).catch((error) => failures.push(error));
    },
    { concurrency: FILES_AT_ONCE },
  );
  if (failures.length > 0) throw failures[0];
}

/** What is wrong with a table, if anything is. */
export function findDamage(
  objects: ObjectStore,
  path: string,
  options?: CheckOptions,
): Promise<DamagedTable | undefined> {
  return checkFiles(objects, path, options).then(
    () => undefined,
    (error) => (error instanceof DamagedTable ? error : Promise.reject(error)),
  );
}

/** Runs a job's read of a table. If Lance cannot make sense of the table, finds out whether its files are to blame. */
export async function diagnosing<T>(objects: ObjectStore, path: string, read: () => Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (error) {
    if (hasCode(error, 'OVERLOADED') || error instanceof DamagedTable) throw error;
    throw (await findDamage(objects, path)) ?? error;
  }
}

function sumsIn(body: Uint8Array): FileSums | undefined {
  try {
    return decodeFileSums(body);
  } catch {
    return undefined;
  }
}
