import type { Filters, Group, GroupKey, GroupList } from '../../../lib/shapes/reads.ts';
import { finalReward } from '../parts/reward.tsx';
import type { StoreReader } from '../store-reader.ts';
import { withoutCodes } from '../transcript/terminal-text.ts';
import type { Listed, ListQuery } from './paged-list.tsx';

const columns = ['role', 'artifact_type', 'done'];

export type GroupQuery = ListQuery<'reward' | '-reward'>;

export interface ListedGroup extends Group {
  rollouts: (Group['rollouts'][number] & { done?: boolean })[];
  prompt: string;
}

/** Equal for the keys of one group. */
const nameOf = ({ step, dataset, problem_id, group_id }: GroupKey): string =>
  JSON.stringify(group_id ?? [step, dataset, problem_id]);

/** A page of the matching groups, with each one's prompt and no other text. */
export async function loadGroupPage(reader: StoreReader, query: GroupQuery): Promise<Listed<ListedGroup>> {
  const reading = query.order ? ranked(reader, query) : reader.groups({ ...query, columns });
  const { groups, ...cursor } = await reading;
  const prompts = await reader.records(groups.map(promptIdOf), ['problem_text', 'content', 'model_input_string']);
  const rows = groups.map((group) => {
    const { problem_text, content, model_input_string } = prompts.get(promptIdOf(group)) ?? {};
    const rollouts = group.rollouts.map((member) => {
      const done = member.records.findLast((record) => record.done !== undefined)?.done;
      return { ...member, done, reward: finalReward({ ...member, done }) };
    });
    const prompt = withoutCodes(problem_text ?? content ?? model_input_string ?? '').slice(0, 300);
    return { ...group, rollouts, prompt };
  });
  return { ...cursor, rows };
}

function promptIdOf({ rollouts }: Group): string {
  const records = rollouts[0]?.records.filter(({ role }) => role !== 'grader') ?? [];
  return (records.find(({ role, artifact_type }) => role === 'user' && !artifact_type) ?? records[0])?.id ?? '';
}

async function ranked(reader: StoreReader, query: GroupQuery): Promise<GroupList> {
  const { where, filters } = query;
  const { rows, ...cursor } = await reader.statsPage<GroupKey>({ ...query, by: 'group' });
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
