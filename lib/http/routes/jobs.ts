import { CleanupResult, CompactRequest, CompactResult, FlushResult } from '../../shapes/store.ts';
import { cleanup, cleanupResult, flush, flushResult, type JobResult } from '../../store/jobs.ts';
import type { TableRuntime } from '../../store/state/runtime.ts';
import { openStore } from '../../store/state/snapshot.ts';
import { type Call, routeOn, STORE } from '../route.ts';
import { eraseRoutes, rewindRoute } from './hide.ts';

const route = routeOn<TableRuntime>();

export const flushRoutes = [
  route({
    method: 'POST',
    path: `${STORE}/flush`,
    access: 'write',
    summary: 'Seal, which makes every acknowledged record visible',
    reply: FlushResult,
    handle: async (call) => flushResult(await runNow(flush, call)),
  }),
  rewindRoute,
];

export const cleanupRoutes = [
  route({
    method: 'POST',
    path: `${STORE}/cleanup`,
    access: 'admin',
    summary: 'Seal, merge and sweep',
    reply: CleanupResult,
    handle: async (call) => cleanupResult(await runNow(cleanup, call)),
  }),
  route({
    method: 'POST',
    path: `${STORE}/compact`,
    access: 'admin',
    summary: 'A cleanup, for lance-context clients. Fragments and files both count tables',
    body: CompactRequest,
    reply: CompactResult,
    async handle(call) {
      const { tablesRemoved: removed, tablesAdded: added } = await runNow(cleanup, call);
      return { fragments_removed: removed, fragments_added: added, files_removed: removed, files_added: added };
    },
  }),
  ...eraseRoutes,
];

async function runNow(job: typeof cleanup, { runtime, name, deadline }: Call<TableRuntime>): Promise<JobResult> {
  const [store] = await openStore(runtime, name);
  return job(store, deadline);
}
