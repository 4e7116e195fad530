import { deadlineIn } from '../../base/clock.ts';
import { REQUEST_WORK_MS } from '../../base/limits.ts';
import { EraseRequest, EraseResult, PurgeResult, RewindRequest, RewindResult } from '../../shapes/store.ts';
import { erase } from '../../store/edit/erase.ts';
import { rewind } from '../../store/edit/rewind.ts';
import type { TableRuntime } from '../../store/state/runtime.ts';
import { openStore } from '../../store/state/snapshot.ts';
import { purgeDeleted } from '../../store/tidy/purge.ts';
import { parseBody } from '../body.ts';
import { routeOn, STORE } from '../route.ts';

const route = routeOn<TableRuntime>();

export const rewindRoute = route({
  method: 'POST',
  path: `${STORE}/rewind`,
  access: 'write',
  summary: 'Seal, and begin a new attempt that shows the rollouts of an earlier step or version',
  body: { json: RewindRequest },
  reply: { json: RewindResult },
  async handle({ runtime, name, request }) {
    const deadline = deadlineIn(runtime.clock, REQUEST_WORK_MS);
    const asked = await parseBody(RewindRequest, request);
    return rewind((await openStore(runtime, name))[0], asked, deadline);
  },
});

export const eraseRoutes = [
  route({
    method: 'POST',
    path: `${STORE}/erase`,
    access: 'admin',
    summary: 'Seal, and hide rollouts, by name or by age, from every version; cleanup removes their bytes',
    body: { json: EraseRequest },
    reply: { json: EraseResult },
    async handle({ runtime, name, request }) {
      const deadline = deadlineIn(runtime.clock, REQUEST_WORK_MS);
      const asked = await parseBody(EraseRequest, request);
      return erase((await openStore(runtime, name))[0], asked, deadline);
    },
  }),
  route({
    method: 'POST',
    path: `${STORE}/purge`,
    access: 'admin',
    summary: 'Remove now the bytes of the deleted stores that had this name',
    reply: { json: PurgeResult },
    handle: ({ runtime, name }) => purgeDeleted(runtime, name, deadlineIn(runtime.clock, REQUEST_WORK_MS)),
  }),
];
