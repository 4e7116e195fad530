import type { Deadline } from '../../base/clock.ts';
import { hasCode } from '../../base/errors.ts';
import { isStoreId, TRASH } from '../../format/keys.ts';
import { listAll, listAllFolders } from '../../storage/object-store.ts';
import { cleanup, flush } from '../jobs.ts';
import type { Runtime, TableRuntime } from '../state/runtime.ts';
import { purge } from '../tidy/purge.ts';

export type Job = 'flush' | 'cleanup';

/** The ids of the stores that have work for a job. An idle store costs no request. */
export async function findWork({ objects }: Runtime, job: Job): Promise<string[]> {
  const lists = [listAllFolders(objects, 'wal/')];
  if (job === 'cleanup') {
    const trashed = listAll(objects, TRASH).then((markers) => markers.map(({ key }) => key.slice(TRASH.length)));
    lists.push(listAllFolders(objects, 'generations/'), trashed);
  }
  return [...new Set((await Promise.all(lists)).flat())].filter(isStoreId);
}

/** Runs a scheduled job on one store, which may have been deleted. */
export async function runJob(runtime: TableRuntime, job: Job, storeId: string, deadline: Deadline): Promise<void> {
  const store = { ...runtime, storeId };
  try {
    await (job === 'flush' ? flush : cleanup)(store, deadline);
  } catch (error) {
    if (!hasCode(error, 'NOT_FOUND')) throw error;
    if (job === 'cleanup') await purge(store, deadline);
  }
}
