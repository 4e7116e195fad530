// A rollout's records without their text, in the order in which a person reads them.

import { ANNOTATION } from '../../../lib/record/rollout-fields.ts';
import { isTurn, VERDICT_FIELDS } from '../../../lib/record/turn.ts';
import { TEXT_FIELDS } from '../../../lib/shapes/message.ts';
import type { RolloutRecord, StoreReader } from '../store-reader.ts';

const GRADE_FIELDS = [...VERDICT_FIELDS, 'raw_reward', 'exclude_reason', 'done'] as const;
/** A record with no text and none of these says nothing itself, but for a rationale that explains no grade. */
const CONTENT_SIGNS = ['num_input_tokens', 'num_output_tokens', 'payload_size', 'metadata.tool_calls'];

const hasGrade = (record: RolloutRecord): boolean => GRADE_FIELDS.some((name) => record[name] !== undefined);
const isAnnotation = ({ sequence_order }: RolloutRecord): boolean => sequence_order === ANNOTATION.sequence_order;

export interface Entry {
  readonly id: string;
  readonly position: number;
  /** What to call it, if not by its role. */
  readonly kind?: 'grade' | 'annotation';
  /** It has a reward, and the rollout's comes from a record that is shown before it. */
  readonly isOutranked?: boolean;
}

/**
 * A late grade needs only an id and a reward, so its role and its place are the defaults: an assistant's turn, before all
 * that are numbered. It is shown as a grade, after those. Where none is numbered, the order of arrival is the right one.
 */
export async function readOutline(reader: StoreReader, rolloutId: string): Promise<Entry[]> {
  const records = await reader.trajectory(rolloutId, ['role', 'sequence_order', ...GRADE_FIELDS]);
  const bare = await bareAmong(
    reader,
    records.filter((record) => record.role === 'assistant' && hasGrade(record)),
  );
  const isNumbered = records.some((record) => record.sequence_order !== 0 && !isAnnotation(record));
  const isLate = (record: RolloutRecord): boolean =>
    isNumbered &&
    record.sequence_order === 0 &&
    (bare.has(record.id) || (record.role === 'grader' && hasGrade(record)));
  const ordered = [
    ...records.filter((record) => !isLate(record) && !isAnnotation(record)),
    ...records.filter(isLate),
    ...records.filter(isAnnotation),
  ];
  const winner = records.findLast(({ reward }) => reward !== undefined);
  const winnerAt = winner ? ordered.indexOf(winner) : 0;
  return ordered.map((record, index) => ({
    id: record.id,
    position: record.position,
    kind: isAnnotation(record) ? 'annotation' : bare.has(record.id) ? 'grade' : undefined,
    isOutranked: record.reward !== undefined && index > winnerAt,
  }));
}

async function bareAmong(reader: StoreReader, candidates: readonly RolloutRecord[]): Promise<Set<string>> {
  if (candidates.length === 0) return new Set();
  const texts = TEXT_FIELDS.filter((name) => name !== 'rationale');
  const unset = Object.fromEntries([...texts, ...CONTENT_SIGNS].map((name) => [name, null]));
  const filters = { id: { in: candidates.map(({ id }) => id) }, ...unset };
  const { records } = await reader.list({ filters, columns: ['role', 'rationale', 'reward', 'score', 'grader_id'] });
  return new Set(records.filter((record) => !isTurn(record)).map(({ id }) => id));
}
