import * as z from 'zod/mini';
import { deadlineIn } from '../../base/clock.ts';
import { REQUEST_WORK_MS } from '../../base/limits.ts';
import { CleanupResult, FlushResult } from '../../shapes/store.ts';
import { cleanup, cleanupResult, flush, flushResult, type JobResult } from '../../store/jobs.ts';
import type { TableRuntime } from '../../store/state/runtime.ts';
import { openStore } from '../../store/state/snapshot.ts';
import { routeOn, STORE } from '../route.ts';
import { eraseRoutes, rewindRoute } from './hide.ts';

const route = routeOn<TableRuntime>();

export const flushRoutes = [
  route({
    method: 'POST',
    path: `${STORE}/flush`,
    access: 'write',
    summary: 'Seal, which makes every acknowledged record visible',
    reply: { json: FlushResult },
    handle: async ({ runtime, name }) => flushResult(await runNow(flush, runtime, name)),
  }),
  rewindRoute,
];

export const cleanupRoutes = [
  route({
    method: 'POST',
    path: `${STORE}/cleanup`,
    access: 'admin',
    summary: 'Seal, merge and sweep',
    reply: { json: CleanupResult },
    handle: async ({ runtime, name }) => cleanupResult(await runNow(cleanup, runtime, name)),
  }),
  route({
    method: 'POST',
    path: `${STORE}/compact`,
    access: 'admin',
    summary: 'A cleanup, for lance-context clients. Fragments and files both count tables',
    reply: {
      json: z.object({
        fragments_removed: z.int(),
        fragments_added: z.int(),
        files_removed: z.int(),
        files_added: z.int(),
      }),
    },
    async handle({ runtime, name }) {
      const { tablesRemoved: removed, tablesAdded: added } = await runNow(cleanup, runtime, name);
      return { fragments_removed: removed, fragments_added: added, files_removed: removed, files_added: added };
    },
  }),
  ...eraseRoutes,
];

async function runNow(job: typeof cleanup, runtime: TableRuntime, name: string): Promise<JobResult> {
  const deadline = deadlineIn(runtime.clock, REQUEST_WORK_MS);
  const [store] = await openStore(runtime, name);
  return job(store, deadline);
}
