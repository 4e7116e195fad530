// What a record is to its rollout. A seal stores both answers, and lib/lance/derived.ts works them out for older tables.

import type { Row } from './fields.ts';

export const CONTENT_FIELDS = [
  'content',
  'model_input_string',
  'model_output_string',
  'problem_text',
  'input_tokens',
  'output_tokens',
] as const;
/** Beside one of these, a `rationale` is a grader's reason. Otherwise it is the model's thinking. */
export const GRADE_FIELDS = ['reward', 'score', 'grader_id'] as const;
export const VERDICT_FIELDS = [...GRADE_FIELDS, 'metrics', 'advantage', 'include_in_training'] as const;
export const PLACE_FIELDS = ['step', 'dataset', 'group_id'] as const;
/** As it stands in the JSON of `metadata`. */
export const TOOL_CALLS = '"tool_calls"';

/** The `artifact_type` of a sampler's reply that lacks token ids, its prompt's or its own. A batch refuses it. */
export const WITHOUT_TOKEN_IDS = 'reply_without_token_ids';

type Fields = { readonly [Name in keyof Row]?: unknown };

const setsAny = (record: Fields, names: readonly (keyof Row)[]): boolean =>
  names.some((name) => record[name] !== undefined && record[name] !== null);

/** Whether it is something that the model saw or wrote. `metadata` may be JSON text or an object. */
export function isTurn(record: Fields): boolean {
  if (record.role === 'grader') return false;
  const { metadata } = record;
  return (
    setsAny(record, CONTENT_FIELDS) ||
    (typeof metadata === 'string' ? metadata.includes(TOOL_CALLS) : 'tool_calls' in Object(metadata)) ||
    (setsAny(record, ['rationale']) && !setsAny(record, GRADE_FIELDS))
  );
}

/** Whether it is no turn, and grades, labels or excludes its rollout. */
export const judges = (record: Row): boolean =>
  record.role === 'grader' || (!isTurn(record) && setsAny(record, VERDICT_FIELDS));

/** Whether it does nothing else. Until another kind of record comes, its rollout has not begun. */
export function isVerdict(record: Row): boolean {
  const isPlaced = setsAny(record, PLACE_FIELDS) || record.problem_id !== record.rollout_id;
  return judges(record) && (record.role === 'grader' || !isPlaced);
}
