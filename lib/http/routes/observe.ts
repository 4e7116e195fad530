import { deadlineIn } from '../../base/clock.ts';
import { invalid } from '../../base/errors.ts';
import { InfoQuery, StoreList, StoresQuery } from '../../shapes/catalog.ts';
import * as shapes from '../../shapes/store.ts';
import { readConfig } from '../../store/files/config.ts';
import { observe } from '../../store/read/observe.ts';
import { pageOfStores } from '../../store/read/store-list.ts';
import type { Runtime } from '../../store/state/runtime.ts';
import { openStore } from '../../store/state/snapshot.ts';
import { awaitWrite, checkWrites, segmentOfToken } from '../../store/write/write-token.ts';
import { reaches } from '../caller.ts';
import { routeOn, STORE } from '../route.ts';
import { storeReply } from '../store-reply.ts';

const route = routeOn<Runtime>();

const MANIFESTS_AT_ONCE = 64;

export const observeRoutes = [
  route({
    method: 'GET',
    path: '/health',
    access: 'none',
    summary: 'Check that the service answers',
    reply: shapes.Health,
    handle: async () => ({ status: 'ok' as const }),
  }),
  route({
    method: 'GET',
    path: '/rollouts',
    access: 'read',
    summary: 'List the stores that the token reaches, in natural order',
    query: StoresQuery,
    reply: StoreList,
    handle: ({ runtime, caller, query, deadline }) =>
      pageOfStores(runtime, { query, reaches: (name) => reaches(caller, name), deadline, atOnce: MANIFESTS_AT_ONCE }),
  }),
  route({
    method: 'GET',
    path: STORE,
    access: 'read',
    summary: 'Get a store, with its version, tags and config',
    query: InfoQuery,
    reply: shapes.StoreInfo,
    async handle({ runtime, name, query }) {
      const [store, { manifest }] = await openStore(runtime, name);
      return storeReply(runtime, query.config === false ? { manifest } : await readConfig(store, manifest));
    },
  }),
  route({
    method: 'GET',
    path: `${STORE}/observe`,
    access: 'read',
    summary: 'Count the records, unflushed ones included',
    reply: shapes.Observation,
    handle: ({ runtime, name }) => observe(runtime, name),
  }),
  route({
    method: 'GET',
    path: `${STORE}/writes/{write_token}`,
    access: 'read',
    summary: 'Ask whether a write is visible, or wait until it is',
    query: shapes.WriteQuery,
    reply: shapes.WriteStatus,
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
    body: shapes.WritesRequest,
    reply: shapes.WritesResult,
    async handle({ runtime, name, body, caller }) {
      const { unsealed, set_aside } = await checkWrites(...(await openStore(runtime, name)), body.write_tokens);
      // A sandbox could guess at its grader's records, since only a wrong guess conflicts.
      const isSandbox = caller.rollouts !== undefined;
      return { unsealed, set_aside: set_aside.filter(({ conflicting_rows }) => !(isSandbox && conflicting_rows)) };
    },
  }),
  route({
    method: 'GET',
    path: `${STORE}/compact/stats`,
    access: 'read',
    summary: 'Count tables and merges, for lance-context clients',
    reply: shapes.CompactStats,
    async handle({ runtime, name }) {
      const [, { manifest }] = await openStore(runtime, name);
      // A merge takes no lock and shows nowhere until it commits, so there is never one to wait for.
      return {
        total_fragments: manifest.tables.length,
        is_compacting: false as const,
        total_compactions: manifest.merges,
      };
    },
  }),
  route({
    method: 'POST',
    path: `${STORE}/checkout`,
    access: 'read',
    summary: 'Always refused: pass as_of to each read',
    body: shapes.CheckoutRequest,
    async handle({ runtime, name }) {
      await openStore(runtime, name);
      throw invalid(
        'A checkout would pin every client of this store to one version; pass as_of=<version> to each read',
      );
    },
  }),
];
