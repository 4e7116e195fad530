import type { Filters, Group, GroupKey, GroupList, Where } from '../../../lib/shapes/reads.ts';
import { cursorOf, offsetOf } from '../parts/pager.tsx';
import { finalReward } from '../parts/reward.tsx';
import type { Place } from '../place.ts';
import type { StoreReader } from '../store-reader.ts';
import { withoutCodes } from '../transcript/terminal-text.ts';

export const GROUPS_PER_PAGE = 25;
const columns = ['role', 'artifact_type', 'done'];

export type Order = 'reward' | '-reward';

export interface GroupQuery {
  readonly where: Where;
  readonly filters: Filters;
  /** Without one, as added. */
  readonly order?: Order;
}

type Member = Group['rollouts'][number];

export interface ListedGroup extends Group {
  rollouts: (Member & { done?: boolean })[];
}

export interface GroupPage {
  readonly rows: { group: ListedGroup; prompt: string }[];
  /** The cursor or the offset, while more follow. */
  readonly next?: number;
}

/** Equal for the keys of one group. */
const nameOf = ({ step, dataset, problem_id, group_id }: GroupKey): string =>
  JSON.stringify(group_id ?? [step, dataset, problem_id]);

/** The page of matching groups that `place` asks for, with each one's prompt and no other text. */
export async function loadGroupPage(reader: StoreReader, query: GroupQuery, place: Place): Promise<GroupPage> {
  const { groups, next, has_more } = query.order
    ? await ranked(reader, query, offsetOf(place, GROUPS_PER_PAGE))
    : await reader.groups({ ...query, columns, from: cursorOf(place), limit: GROUPS_PER_PAGE });
  return { rows: await withPrompts(reader, groups.map(listed)), next: has_more ? next : undefined };
}

function listed(group: Group): ListedGroup {
  const rollouts = group.rollouts.map((member) => {
    const done = member.records.findLast((record) => record.done !== undefined)?.done;
    return { ...member, done, reward: finalReward({ ...member, done }) };
  });
  return { ...group, rollouts };
}

async function ranked(reader: StoreReader, query: GroupQuery, offset: number): Promise<GroupList> {
  const { where, filters } = query;
  const { rows, ...cursor } = await reader.statsPage<GroupKey>({
    ...query,
    by: 'group',
    offset,
    limit: GROUPS_PER_PAGE,
  });
  const groupIds = rows.flatMap(({ key }) => key.group_id ?? []);
  const problems = rows.flatMap(({ key }) => (key.group_id === null ? key.problem_id : []));
  const picks: Filters[] = [
    ...(groupIds.length > 0 ? [{ group_id: { in: groupIds } }] : []),
    ...(problems.length > 0 ? [{ group_id: null, problem_id: { in: problems } }] : []),
  ];
  const lists = await Promise.all(
    picks.map((pick) => reader.groups({ where, filters: { ...filters, ...pick }, columns, as_of: cursor.version })),
  );
  const found = new Map(lists.flatMap(({ groups }) => groups).map((group) => [nameOf(group), group]));
  return { ...cursor, groups: rows.flatMap(({ key }) => found.get(nameOf(key)) ?? []) };
}

async function withPrompts(reader: StoreReader, groups: readonly ListedGroup[]): Promise<GroupPage['rows']> {
  const ids = groups.map(({ rollouts }) => {
    const records = rollouts[0]?.records.filter(({ role }) => role !== 'grader') ?? [];
    return (records.find(({ role, artifact_type }) => role === 'user' && !artifact_type) ?? records[0])?.id ?? '';
  });
  const prompts = await reader.records(ids, ['problem_text', 'content', 'model_input_string']);
  return groups.map((group, index) => {
    const { problem_text, content, model_input_string } = prompts.find(({ id }) => id === ids[index]) ?? {};
    return { group, prompt: withoutCodes(problem_text ?? content ?? model_input_string ?? '').slice(0, 300) };
  });
}
