import { type Conversations, conversationsOf } from '../../lib/record/conversations.ts';
import type { RolloutRecord } from '../../lib/record/plain.ts';

export const related = ({ relationships }: RolloutRecord, name: 'follows' | 'opens'): string | undefined =>
  relationships?.find(({ relation }) => relation === name)?.target_id;

/** The id of the message that a record says it comes after. */
export const linkOf = (record: RolloutRecord): string | undefined => related(record, 'follows') ?? record.parent_id;

/** Undefined for a rollout whose messages have no links. That is one conversation, in the order of its records. */
export function branchesOf(records: readonly RolloutRecord[]): Conversations<RolloutRecord> | undefined {
  const isLinked = (record: RolloutRecord): boolean =>
    record.role !== 'grader' && (linkOf(record) ?? related(record, 'opens')) !== undefined;
  return records.some(isLinked) ? conversationsOf(records) : undefined;
}
