import { deadlineIn } from '../../base/clock.ts';
import { RunList, StoresQuery } from '../../shapes/catalog.ts';
import { listRuns } from '../../store/rollouts/run-list.ts';
import type { TableRuntime } from '../../store/state/runtime.ts';
import { reaches } from '../caller.ts';
import { routeOn } from '../route.ts';

export const runsRoute = routeOn<TableRuntime>()({
  method: 'GET',
  path: '/runs',
  access: 'read',
  summary: 'List the stores that the token reaches, each with its counts, its last step and the reward there',
  query: StoresQuery,
  reply: RunList,
  handle: ({ runtime, caller, query, workMs }) =>
    // The other half of the time is for the runs that are under way by then.
    listRuns(runtime, {
      query,
      reaches: (name) => reaches(caller, name),
      deadline: deadlineIn(runtime.clock, workMs / 2),
    }),
});
