import { EraseRequest, EraseResult, PurgeResult, RewindRequest, RewindResult } from '../../shapes/store.ts';
import { erase } from '../../store/edit/erase.ts';
import { rewind } from '../../store/edit/rewind.ts';
import type { TableRuntime } from '../../store/state/runtime.ts';
import { openStore } from '../../store/state/snapshot.ts';
import { purgeDeleted } from '../../store/tidy/purge.ts';
import { routeOn, STORE } from '../route.ts';

const route = routeOn<TableRuntime>();

export const rewindRoute = route({
  method: 'POST',
  path: `${STORE}/rewind`,
  access: 'write',
  summary: 'Seal, and begin a new attempt that shows the rollouts of an earlier step or version',
  body: RewindRequest,
  reply: RewindResult,
  handle: async ({ runtime, name, body, deadline }) => rewind((await openStore(runtime, name))[0], body, deadline),
});

export const eraseRoutes = [
  route({
    method: 'POST',
    path: `${STORE}/erase`,
    access: 'admin',
    summary: 'Seal, and hide rollouts, by name or by age, from every version; cleanup removes their bytes',
    body: EraseRequest,
    reply: EraseResult,
    handle: async ({ runtime, name, body, deadline }) => erase((await openStore(runtime, name))[0], body, deadline),
  }),
  route({
    method: 'POST',
    path: `${STORE}/purge`,
    access: 'admin',
    summary: 'Remove now the bytes of the deleted stores that had this name',
    reply: PurgeResult,
    handle: ({ runtime, name, deadline }) => purgeDeleted(runtime, name, deadline),
  }),
];
