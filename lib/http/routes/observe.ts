import * as z from 'zod/mini';
import { deadlineIn } from '../../base/clock.ts';
import { invalid } from '../../base/errors.ts';
import { attemptOf } from '../../format/attempts.ts';
import { versionOf } from '../../format/manifest.ts';
import { Observation, StoreInfo, WriteStatus, WritesRequest, WritesResult } from '../../shapes/store.ts';
import { observe } from '../../store/read/observe.ts';
import { listStores, storeUri } from '../../store/state/catalog.ts';
import type { Runtime } from '../../store/state/runtime.ts';
import { openStore } from '../../store/state/snapshot.ts';
import { awaitWrite, checkWrites, segmentOfToken } from '../../store/write/write-token.ts';
import { parseBody } from '../body.ts';
import { reaches } from '../caller.ts';
import { seconds } from '../parameters.ts';
import { routeOn, STORE } from '../route.ts';

const route = routeOn<Runtime>();

export const observeRoutes = [
  route({
    method: 'GET',
    path: '/health',
    access: 'none',
    summary: 'Check that the service answers',
    reply: { json: z.object({ status: z.literal('ok') }) },
    handle: async () => ({ status: 'ok' }),
  }),
  route({
    method: 'GET',
    path: '/rollouts',
    access: 'read',
    summary: 'List the stores that the token reaches',
    reply: { json: z.object({ stores: z.array(z.omit(StoreInfo, { version: true, attempt: true })) }) },
    handle: async ({ runtime, caller }) => ({
      stores: (await listStores(runtime))
        .filter((name) => reaches(caller, name))
        .map((name) => ({ name, uri: storeUri(runtime, name) })),
    }),
  }),
  route({
    method: 'GET',
    path: STORE,
    access: 'read',
    summary: 'Get a store and its version',
    reply: { json: StoreInfo },
    async handle({ runtime, name }) {
      const [, { manifest }] = await openStore(runtime, name);
      return { name, uri: storeUri(runtime, name), version: versionOf(manifest), attempt: attemptOf(manifest) };
    },
  }),
  route({
    method: 'GET',
    path: `${STORE}/observe`,
    access: 'read',
    summary: 'Count the records, unflushed ones included',
    reply: { json: Observation },
    handle: ({ runtime, name }) => observe(runtime, name),
  }),
  route({
    method: 'GET',
    path: `${STORE}/writes/{write_token}`,
    access: 'read',
    summary: 'Ask whether a write is visible, or wait until it is',
    query: { wait: seconds('How long to wait while the write is only durable; 25 at most.', 25) },
    reply: { json: WriteStatus },
    async handle({ runtime, name, param, query }) {
      const deadline = deadlineIn(runtime.clock, (query.wait ?? 0) * 1000);
      const [store] = await openStore(runtime, name);
      return awaitWrite(store, segmentOfToken(store.storeId, param('write_token')), deadline);
    },
  }),
  route({
    method: 'POST',
    path: `${STORE}/writes`,
    access: 'append',
    summary: 'Ask which of these writes are not sealed yet, and which had records set aside',
    body: { json: WritesRequest },
    reply: { json: WritesResult },
    async handle({ runtime, name, request }) {
      const { write_tokens } = await parseBody(WritesRequest, request);
      return checkWrites(...(await openStore(runtime, name)), write_tokens);
    },
  }),
  route({
    method: 'GET',
    path: `${STORE}/compact/stats`,
    access: 'read',
    summary: 'Count tables and merges, for lance-context clients',
    reply: {
      json: z.object({ total_fragments: z.int(), is_compacting: z.literal(false), total_compactions: z.int() }),
    },
    async handle({ runtime, name }) {
      const [, { manifest }] = await openStore(runtime, name);
      // A merge takes no lock and shows nowhere until it commits, so there is never one to wait for.
      return { total_fragments: manifest.tables.length, is_compacting: false, total_compactions: manifest.merges };
    },
  }),
  route({
    method: 'POST',
    path: `${STORE}/checkout`,
    access: 'read',
    summary: 'Always refused: pass as_of to each read',
    async handle({ runtime, name }) {
      await openStore(runtime, name);
      throw invalid(
        'A checkout would pin every client of this store to one version; pass as_of=<version> to each read',
      );
    },
  }),
];
