import * as z from 'zod/mini';
import { deadlineIn, hasPassed } from '../../base/clock.ts';
import { described } from '../../shapes/described.ts';
import { GroupKey, STATS_KEYS, StatsRow } from '../../shapes/reads.ts';
import { listRecords } from '../../store/records/records.ts';
import {
  fillGroups,
  type GroupPage,
  type GroupQuery,
  outlineGroups,
  parseShard,
} from '../../store/rollouts/groups/groups.ts';
import { awaitLaterVersion, sealWhatWaits } from '../../store/rollouts/groups/wait.ts';
import { chooseRolloutColumns, listRollouts, parseOrder } from '../../store/rollouts/list.ts';
import { computeStats, parseStatsKeys } from '../../store/rollouts/stats/stats.ts';
import { parseWhere } from '../../store/rollouts/where.ts';
import { parseFilter } from '../../store/search/filters.ts';
import type { TableRuntime } from '../../store/state/runtime.ts';
import { openStore } from '../../store/state/snapshot.ts';
import { groupsArrow, groupsJson } from '../group-replies.ts';
import { choice, flag, integer, names, required, seconds, text, wholeNumber } from '../parameters.ts';
import { byPost } from '../query-body.ts';
import {
  columns,
  offset,
  PAGING,
  PARTIAL_MS,
  PICKING,
  paceOf,
  type ReadCall,
  recordColumns,
  VIEW,
  viewing,
} from '../reading.ts';
import { listJson, recordsArrow, recordsJson, wantsArrow } from '../record-replies.ts';
import { reference } from '../record-schemas.ts';
import { ARROW_TYPE } from '../replies.ts';
import { rolloutsArrow, rolloutsJson } from '../rollout-replies.ts';
import { routeOn, STORE } from '../route.ts';

const route = routeOn<TableRuntime>();

const LAST_LOOK_MS = 2500;

const records = z.array(reference('Record'));
const cursor = { next: z.int(), has_more: z.boolean(), version: z.int() };
const Member = z.object({
  rollout_id: z.string(),
  reward: z.nullable(reference('Float')),
  metrics: z.record(z.string(), reference('Float')),
  records,
});
const Group = z.extend(GroupKey, {
  completed_at: z.nullable(z.int()),
  surplus: z.optional(described(z.literal(true), 'These rollouts came after the group was full.')),
  rollouts: z.array(Member),
});

const lists = [
  route({
    method: 'GET',
    path: `${STORE}/records`,
    access: 'read',
    summary: 'List visible records, in position order',
    query: { ...PICKING, columns, ...PAGING, offset, ...VIEW },
    reply: { json: z.object({ records, ...cursor }), otherTypes: [ARROW_TYPE] },
    async handle(call) {
      const { filters, where } = call.query;
      const query = {
        ...call.query,
        filter: parseFilter(filters),
        where: parseWhere(where),
        columns: recordColumns(call.query),
      };
      const page = await viewing(call, (view, pace) => listRecords(view, query, pace));
      return wantsArrow(call.request) ? recordsArrow(page, query.columns) : recordsJson(page);
    },
  }),
  route({
    method: 'GET',
    path: `${STORE}/trajectories`,
    access: 'read',
    summary: 'List rollouts, a row each',
    query: {
      ...PICKING,
      columns: names('Comma-separated columns, `metrics.<name>` too. `rollout_id` and `position` always come.'),
      order: text('A number column or `metrics.<name>`, after "-" for the greatest first. `next` is then an offset.'),
      ...PAGING,
      offset,
      ...VIEW,
    },
    reply: { json: z.object({ rollouts: z.array(reference('Rollout')), ...cursor }), otherTypes: [ARROW_TYPE] },
    async handle(call) {
      const { where, filters, order, columns } = call.query;
      const query = {
        ...call.query,
        where: parseWhere(where, filters),
        columns: chooseRolloutColumns(columns?.length ? columns : undefined),
        order: order ? parseOrder(order) : undefined,
      };
      const page = await viewing(call, (view, pace) => listRollouts(view, query, pace));
      return (wantsArrow(call.request) ? rolloutsArrow : rolloutsJson)(page, query.columns);
    },
  }),
  route({
    method: 'GET',
    path: `${STORE}/groups`,
    access: 'read',
    summary: 'List complete groups, in order of completion',
    query: {
      size: required(wholeNumber('How many rewarded rollouts complete a group.', 1)),
      incomplete: flag('List the groups that still wait, and the rollouts that came after theirs was full.'),
      skip_flat: flag('Leave out the groups that have fewer than two different finite rewards.'),
      wait: seconds('Seal and wait, 20 s at most, until there are `limit` groups.', 20),
      shard: text('RANK/WORLD: every WORLDth group of a full page. A page short of `limit` comes back empty.'),
      ...PICKING,
      columns,
      ...PAGING,
      ...VIEW,
    },
    reply: {
      json: z.object({
        groups: z.array(Group),
        ...cursor,
        is_full: z.optional(described(z.boolean(), 'With `shard`: whether the page had `limit` groups.')),
      }),
      otherTypes: [ARROW_TYPE],
    },
    async handle(call) {
      const { where, filters, skip_flat, as_of, wait } = call.query;
      const shard = call.query.shard === undefined ? undefined : parseShard(call.query.shard);
      const query = {
        ...call.query,
        where: parseWhere(where, filters),
        skipFlat: skip_flat,
        shard,
        byFirstValues: shard && shard.world > 1 && as_of === undefined,
        columns: recordColumns(call.query),
      };
      // A trainer must not miss a regrade that was acknowledged before it asked.
      if (wait !== undefined && as_of === undefined)
        await sealWhatWaits((await openStore(call.runtime, call.name))[0], call.sealer);
      const page = await awaitGroups(call, query, (wait ?? 0) * 1000);
      return wantsArrow(call.request) ? groupsArrow(page, query.columns) : groupsJson(page);
    },
  }),
  route({
    method: 'GET',
    path: `${STORE}/stats`,
    access: 'read',
    summary: 'Summarize rewards and metrics',
    query: {
      by: names(`What to count by: one or more of ${STATS_KEYS.join(', ')} and metrics.<name>. The default is step.`),
      order: choice('Sort by the mean, and not by the key.', ['reward', '-reward'] as const),
      ...PICKING,
      from: integer('The first step, where `by` starts with step. After a partial answer, pass back `next`.'),
      limit: PAGING.limit,
      offset,
      ...VIEW,
    },
    reply: { json: z.object({ rows: z.array(StatsRow), ...cursor }) },
    async handle(call) {
      const { by = ['step'], where, filters } = call.query;
      const query = { ...call.query, by: parseStatsKeys(by), where: parseWhere(where, filters) };
      const page = await viewing(call, (view, pace) => computeStats(view, query, pace));
      return listJson('rows', page.items, (row) => [JSON.stringify(row)], page);
    },
  }),
];

export const queryRoutes = [...lists, ...lists.map(byPost)];

/** An earlier version never gains a group, so with `as_of` there is nothing to wait for. */
async function awaitGroups(call: ReadCall, query: GroupQuery, waitMs: number): Promise<GroupPage> {
  const deadline = deadlineIn(call.runtime.clock, call.query.as_of === undefined ? waitMs : 0);
  const answerBy = deadlineIn(call.runtime.clock, PARTIAL_MS);
  for (let now = call; ; now = { ...call, query: { ...call.query, consistent: false } }) {
    // However long the wait has been, the last look gets time to see what there is.
    const pace = paceOf(call, Math.max(LAST_LOOK_MS, answerBy.remainingMs()));
    const outcome = await viewing(
      now,
      async (view) => {
        const page = await outlineGroups(view, query, pace);
        const isEnough = page.items.length >= (query.limit ?? 1) || page.hasMore || hasPassed(deadline);
        return isEnough ? { page: await fillGroups(view, query, page) } : { view };
      },
      pace,
    );
    if (outcome.page) return outcome.page;
    await pace.race(awaitLaterVersion(outcome.view, call.sealer, deadline, pace));
  }
}
