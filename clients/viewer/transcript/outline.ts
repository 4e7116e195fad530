// A rollout's records without their text, in the order in which a person reads them.

import { conversationsOf } from '../../../lib/record/conversations.ts';
import { parentsFirst } from '../../../lib/record/parents.ts';
import { ANNOTATION } from '../../../lib/record/rollout-fields.ts';
import { isTurn, VERDICT_FIELDS } from '../../../lib/record/turn.ts';
import { TEXT_FIELDS } from '../../../lib/shapes/message.ts';
import type { RolloutRecord, StoreReader } from '../store-reader.ts';
import { type Citation, citedBy, findingsAmong, namesOf } from './findings.ts';

const GRADE_FIELDS = [...VERDICT_FIELDS, 'raw_reward', 'exclude_reason', 'done'] as const;
/** A record with no text and none of these says nothing itself, but for a payload or a rationale that explains no grade. */
const CONTENT_SIGNS = ['num_input_tokens', 'num_output_tokens', 'metadata.tool_calls'];
const REMARK_FIELDS = ['rationale', 'stop_reason', 'metadata', 'user_metadata'] as const;

const hasGrade = (record: RolloutRecord): boolean => GRADE_FIELDS.some((name) => record[name] !== undefined);
const isAnnotation = ({ sequence_order }: RolloutRecord): boolean => sequence_order === ANNOTATION.sequence_order;

export interface Entry {
  readonly id: string;
  readonly position: number;
  /** What to call it, if not by its role. What is attached only has numbers for other records' tokens. */
  readonly kind?: 'grade' | 'annotation' | 'attached';
  /** It has a reward, and the rollout's comes from a record that is shown before it. */
  readonly isOutranked?: boolean;
  /** The message that it is, or is about. With none it belongs to every conversation. */
  readonly anchor?: string;
  /** It says itself that its context broke. */
  readonly follows?: boolean;
  /** What is wrong with its parent. */
  readonly fault?: string;
  readonly cites: readonly Citation[];
  readonly isCited: boolean;
  /** An annotation that is shown before the messages. */
  readonly isFinding: boolean;
}

export interface Branch {
  /** Its first message that no earlier conversation has. It stays the same while the episode grows. */
  readonly id: string;
  /** How many messages come before that one. */
  readonly shared: number;
  readonly messages: readonly string[];
}

export interface Outline {
  readonly entries: readonly Entry[];
  readonly branches: readonly Branch[];
}

/**
 * A late grade needs only an id and a reward, so its role and its place are the defaults: an assistant's turn, before all
 * that are numbered. It is shown as a grade, after those. Where none is numbered, the order of arrival is the right one.
 */
export async function readOutline(reader: StoreReader, rolloutId: string): Promise<Outline> {
  const [records, wordless] = await Promise.all([
    reader.trajectory(rolloutId, ['role', 'sequence_order', 'parent_id', 'relationships', ...GRADE_FIELDS]),
    readWordless(reader, rolloutId),
  ]);
  const isBare = (record: RolloutRecord): boolean => {
    const rest = wordless.get(record.id);
    const isSilent = rest !== undefined && rest.payload_size === undefined && !isTurn({ ...record, ...rest });
    return record.role === 'assistant' && hasGrade(record) && isSilent;
  };
  const isAttached = (record: RolloutRecord): boolean => {
    const rest = wordless.get(record.id);
    if (!rest || record.role !== 'grader' || hasGrade({ ...record, grader_id: undefined })) return false;
    const hasFile = rest.payload_size !== undefined && rest.tensor_shapes === undefined;
    return !hasFile && REMARK_FIELDS.every((name) => rest[name] === undefined);
  };
  const kindOf = (record: RolloutRecord): Entry['kind'] =>
    isAttached(record) ? 'attached' : isAnnotation(record) ? 'annotation' : isBare(record) ? 'grade' : undefined;
  const isNumbered = records.some((record) => record.sequence_order !== 0 && !isAnnotation(record));
  const isLate = (record: RolloutRecord): boolean =>
    isNumbered && record.sequence_order === 0 && (isBare(record) || (record.role === 'grader' && hasGrade(record)));
  const findings = findingsAmong(records.filter(isAnnotation));
  const ordered = [
    ...findings,
    ...records.filter((record) => !isLate(record) && !isAnnotation(record)),
    ...records.filter(isLate),
    ...records.filter((record) => isAnnotation(record) && !findings.includes(record)),
  ];
  const winner = records.findLast(({ reward }) => reward !== undefined);
  const winnerAt = winner ? ordered.indexOf(winner) : 0;
  // The empty content stands in for words that were not read.
  const { all, orphans } = conversationsOf(
    records.map((record) => ({ ...record, ...(wordless.get(record.id) ?? { content: '' }) })),
  );
  const messages = new Set<string | undefined>(all.flat().map(({ id }) => id));
  const faults = faultsOf(records, orphans);
  const [names, cited] = [namesOf(records, messages), new Set(records.flatMap(citedBy))];
  const entries = ordered.map((record, index) => ({
    id: record.id,
    position: record.position,
    kind: kindOf(record),
    isOutranked: record.reward !== undefined && index > winnerAt,
    anchor: [record.id, record.parent_id].find((id) => messages.has(id)),
    follows: followed(record) !== undefined,
    fault: faults.get(record.id),
    cites: citedBy(record).map((id) => ({ id, name: names.get(id) })),
    isCited: cited.has(record.id),
    isFinding: findings.includes(record),
  }));
  return { entries, branches: branchesOf(all) };
}

/** None, unless there are several. */
function branchesOf(conversations: readonly (readonly { id: string }[])[]): Branch[] {
  const seen = new Set<string>();
  return (conversations.length > 1 ? conversations : []).map((records) => {
    const messages = records.map(({ id }) => id);
    const shared = messages.findIndex((id) => !seen.has(id));
    for (const id of messages) seen.add(id);
    return { id: messages[shared] as string, shared, messages };
  });
}

async function readWordless(reader: StoreReader, rolloutId: string): Promise<Map<string, RolloutRecord>> {
  const texts = TEXT_FIELDS.filter((name) => name !== 'rationale');
  const unset = Object.fromEntries([...texts, ...CONTENT_SIGNS].map((name) => [name, null]));
  const { records } = await reader.list({
    filters: { rollout_id: { eq: rolloutId }, ...unset },
    columns: [...REMARK_FIELDS, 'content_type', 'payload_size', 'tensor_shapes'],
  });
  return new Map(records.map((record) => [record.id, record]));
}

const followed = ({ relationships }: RolloutRecord): string | undefined =>
  relationships?.find(({ relation }) => relation === 'follows')?.target_id;

/** By id. `unplaced` are the orphans among the messages, whose link may be `follows`. */
function faultsOf(records: readonly RolloutRecord[], unplaced: readonly RolloutRecord[]): Map<string, string> {
  const roles = new Map(records.map(({ id, role }) => [id, role]));
  const fault = (id: string, link: string, target = ''): [string, string] => {
    const why = roles.get(target) === 'grader' ? "is a grader's record" : 'leads into a circle';
    return [
      id,
      `${link} ${JSON.stringify(target)}, which ${roles.has(target) ? why : 'is no record of this rollout'}.`,
    ];
  };
  const own = records.filter(({ role }) => role !== 'grader');
  const orphans = [
    ...parentsFirst(own, ({ parent_id }) => parent_id).orphans,
    ...records.filter(({ parent_id }) => parent_id !== undefined && !roles.has(parent_id)),
  ];
  return new Map([
    ...unplaced.filter(followed).map((record) => fault(record.id, 'It follows', followed(record))),
    ...orphans.map(({ id, parent_id }) => fault(id, 'Its parent_id is', parent_id)),
  ]);
}
