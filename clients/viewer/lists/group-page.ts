// A test of the step picks the groups that have a rollout there. One with a `group_id` may have more in other steps, and
// is listed and ranked with those too, as its own page shows it.

import type { Cursor, Filters, Group, GroupKey, GroupList, Where } from '../../../lib/shapes/reads.ts';
import { finalReward } from '../parts/reward.tsx';
import type { StoreReader } from '../store-reader.ts';
import type { Listed, ListQuery } from './paged-list.tsx';
import { OUTLINE_COLUMNS, readOpenings } from './problem-text.ts';

const columns = [...OUTLINE_COLUMNS, 'done'];

export type GroupQuery = ListQuery<'reward' | '-reward'>;
type PageQuery = GroupQuery & { readonly limit: number; readonly from?: number };
type Tests = Pick<GroupQuery, 'where' | 'filters'>;

export interface ListedGroup extends Group {
  rollouts: (Group['rollouts'][number] & { done?: boolean })[];
  prompt: string;
}

/** Equal for the keys of one group. */
const nameOf = ({ step, dataset, problem_id, group_id }: GroupKey): string =>
  JSON.stringify(group_id ?? [step, dataset, problem_id]);

/** A page of the matching groups, with each one's prompt and no other text. */
export async function loadGroupPage(reader: StoreReader, query: PageQuery): Promise<Listed<ListedGroup>> {
  const { groups, ...cursor } = await (query.order ? ranked(reader, query) : asAdded(reader, query));
  const openings = await readOpenings(
    reader,
    groups.map(({ rollouts }) => rollouts[0]?.records ?? []),
    { withReplies: true },
  );
  const rows = groups.map((group, nth) => {
    const rollouts = group.rollouts.map((member) => {
      const done = member.records.findLast((record) => record.done !== undefined)?.done;
      return { ...member, done, reward: finalReward({ ...member, done }) };
    });
    return { ...group, rollouts, prompt: openings[nth]?.text ?? '' };
  });
  return { ...cursor, rows };
}

const inAnyStep = ({ step: _, and, ...others }: Where): Where => ({ ...others, and: and?.map(inAnyStep) });

/** For the groups that have these ids, and for those that have none and pass `unnamed`. Either may be left out. */
const testsFor = ({ where, filters }: Tests, ids: readonly string[], unnamed?: Filters): Tests[] => [
  ...(ids.length > 0 ? [{ where: inAnyStep(where), filters: { ...inAnyStep(filters), group_id: { in: ids } } }] : []),
  ...(unnamed ? [{ where, filters: { ...filters, ...unnamed, group_id: null } }] : []),
];

async function readGroups(reader: StoreReader, tests: readonly Tests[]): Promise<Map<string, Group>> {
  const lists = await Promise.all(tests.map((some) => reader.groups({ ...some, columns })));
  return new Map(lists.flatMap(({ groups }) => groups).map((group) => [nameOf(group), group]));
}

async function asAdded(reader: StoreReader, query: PageQuery): Promise<GroupList> {
  const { groups, ...cursor } = await reader.groups({ ...query, columns });
  const mayBeCut = query.where.step !== undefined || query.filters.step !== undefined;
  const ids = mayBeCut ? groups.flatMap(({ group_id }) => group_id ?? []) : [];
  const whole = await readGroups(reader.at(cursor.version), testsFor(query, ids));
  return { ...cursor, groups: groups.map((group) => whole.get(nameOf(group)) ?? group) };
}

async function ranked(latest: StoreReader, query: PageQuery): Promise<GroupList> {
  const { keys, ...cursor } = await rankedKeys(latest, query);
  const ids = keys.flatMap(({ group_id }) => group_id ?? []);
  const problems = keys.flatMap(({ group_id, problem_id }) => (group_id === null ? problem_id : []));
  const unnamed = problems.length > 0 ? { problem_id: { in: problems } } : undefined;
  const found = await readGroups(latest.at(cursor.version), testsFor(query, ids, unnamed));
  return { ...cursor, groups: keys.flatMap((key) => found.get(nameOf(key)) ?? []) };
}

/** The server ranks the groups that have an id apart from the others, so the two rankings are merged here. */
async function rankedKeys(latest: StoreReader, query: PageQuery): Promise<Cursor & { keys: GroupKey[] }> {
  const { where, filters, order, from = 0, limit } = query;
  const { rows, version } = await latest.statsPage<string | null>({ where, filters, by: 'group_id', count_all: true });
  const [ids, next] = [rows.flatMap(({ key }) => key ?? []), from + limit];
  const rankings = await Promise.all(
    testsFor(query, ids, ids.length < rows.length ? {} : undefined).map((tests) =>
      latest.at(version).stats<GroupKey>({ ...tests, by: 'group', order, limit: next + 1, count_all: true }),
    ),
  );
  const rankOf = (mean: number | null): number =>
    mean === null ? Number.POSITIVE_INFINITY : order === 'reward' ? mean : -mean;
  const all = rankings.flat().sort((a, b) => rankOf(a.reward.mean) - rankOf(b.reward.mean) || 0);
  return { keys: all.slice(from, next).map(({ key }) => key), next, has_more: all.length > next, version };
}
