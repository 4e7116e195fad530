import { closest, distance } from 'fastest-levenshtein';
import { quote } from '../base/errors.ts';

export interface Relationship {
  target_id: string;
  relation: string;
  weight?: number;
}

/** `HoledFloats` when it holds a null, so iterate over it and do not index it. */
export type FloatList = Float32Array;

/** In the order of their names. Null unsets that name for the rollout. */
export type Metrics = Map<string, number | null>;

/** What each kind of field holds in memory. */
export interface Values {
  text: string;
  int32: number;
  int64: bigint;
  position: number;
  float64: number;
  boolean: boolean;
  /** Microseconds since 1970, UTC. */
  time: bigint;
  int32_list: Int32Array;
  int8_list: Int8Array;
  float32_list: FloatList;
  relationships: Relationship[];
  metrics: Metrics;
  /** JSON text, so that numbers keep every digit. */
  json: string;
  bytes: Uint8Array;
}

export type Kind = keyof Values;

export interface Field {
  readonly kind: Kind;
  /** A number is accepted too, and kept digit for digit. */
  readonly numeric?: true;
  /** A lone surrogate is refused, since replacing it could make two ids one. */
  readonly exact?: true;
  /** The segment version that brought it, if not the first. A store that holds such a field is closed to older code. */
  readonly since?: number;
  /** For the OpenAPI document and Python's types. */
  readonly note?: string;
}

export const ID = { kind: 'text', numeric: true, exact: true } as const;
export const TEXT = { kind: 'text' } as const;

/**
 * The record. Validation, JSON, Arrow, filters, OpenAPI and the types all follow from this table, Python's by
 * `npm run generate`. Its order decides fingerprints: a new field may go anywhere, but no field may move.
 */
export const FIELDS = {
  id: ID,
  rollout_id: ID,
  parent_id: { ...ID, since: 4, note: 'An earlier record of its rollout, whose sequence it extends.' },
  problem_id: ID,
  group_id: { ...ID, since: 2 },
  dataset: TEXT,
  step: { kind: 'int32' },
  sequence_order: { kind: 'int32' },
  role: TEXT,
  created_at: { kind: 'time' },
  content: TEXT,
  content_type: TEXT,
  model_input_string: TEXT,
  model_output_string: TEXT,
  rationale: TEXT,
  problem_text: TEXT,
  user_metadata: TEXT,
  stop_reason: TEXT,
  done: { kind: 'boolean', since: 3, note: 'False while the rollout is under way.' },
  input_tokens: { kind: 'int32_list' },
  output_tokens: { kind: 'int32_list' },
  num_input_tokens: { kind: 'int32' },
  num_output_tokens: { kind: 'int32' },
  input_logprobs: { kind: 'float32_list' },
  output_logprobs: { kind: 'float32_list' },
  ref_logprobs: { kind: 'float32_list' },
  loss_mask: { kind: 'int8_list' },
  advantage: { kind: 'float64' },
  advantages: { kind: 'float32_list' },
  reward: { kind: 'float64' },
  raw_reward: { kind: 'float64' },
  grader_id: ID,
  score: { kind: 'float64' },
  metrics: { kind: 'metrics', since: 2 },
  include_in_training: { kind: 'boolean' },
  exclude_reason: TEXT,
  policy_version: { kind: 'text', numeric: true },
  relationships: { kind: 'relationships' },
  binary_payload: { kind: 'bytes' },
  payload_size: { kind: 'int64' },
  payload_checksum: TEXT,
  artifact_type: TEXT,
  tensor_shapes: { kind: 'json', since: 4, note: 'The dtype and shape of each tensor in a safetensors payload.' },
  metadata: { kind: 'json' },
  position: { kind: 'position' },
} as const satisfies Record<string, Field>;

/** Stored beside the fields, and kept out of the API. */
const INTERNAL = {
  /** The SHA-256 of the payload. */
  blob: TEXT,
  /** A hash of the record as sent. */
  fingerprint: TEXT,
  /** The position of the last record that was stored from the same add. Older tables have it on few records, or none. */
  add_end: { kind: 'position' },
  /** In a segment, the attempt that its writer held. In a table, only on an annotation that was sealed hidden: its rollout's. */
  attempt: { kind: 'int32', since: 3 },
  /** See turn.ts. */
  is_turn: { kind: 'boolean' },
  is_verdict: { kind: 'boolean' },
  /** See sequences.ts. Where its tokens end, and how many sequences its rollout had once it was stored. */
  sequence_end: { kind: 'int32_list' },
  num_sequences: { kind: 'int32' },
} as const;

export const ALL_FIELDS = { ...FIELDS, ...INTERNAL };

export type FieldName = keyof typeof FIELDS;
export type Column = Exclude<keyof typeof ALL_FIELDS, 'binary_payload'>;

/** Any subset of a record's fields. An unset field is absent, never null. */
export type Row = { -readonly [Name in keyof typeof ALL_FIELDS]?: Values[(typeof ALL_FIELDS)[Name]['kind']] };
export type RowWith<Name extends keyof Row> = Row & Required<Pick<Row, Name>>;
export type SentRecord = RowWith<'id' | 'rollout_id'>;

export const FIELD_NAMES = Object.keys(FIELDS) as FieldName[];
/** What a read returns. Payloads live outside the tables. */
export const PUBLIC_COLUMNS = FIELD_NAMES.filter((name) => name !== 'binary_payload');
export const STORED_COLUMNS = [...PUBLIC_COLUMNS, ...Object.keys(INTERNAL)] as Column[];

const FIXED_WIDTH: readonly Kind[] = ['int32', 'int64', 'position', 'float64', 'boolean', 'time'];
const OF_LIMITED_LENGTH: readonly Column[] = ['id', 'rollout_id', 'parent_id', 'group_id', 'fingerprint', 'blob'];

/** Whether no value of it can be large. */
export const isNarrow = (name: Column): boolean =>
  FIXED_WIDTH.includes(ALL_FIELDS[name].kind) || OF_LIMITED_LENGTH.includes(name);

export const isFieldName = (name: string): name is FieldName => Object.hasOwn(FIELDS, name);

/** The one place that trusts a value to be of its field's kind. */
export function setField(row: Row, name: keyof Row, value: Values[Kind]): void {
  (row as Record<string, unknown>)[name] = value;
}

/** A table of one function per kind, looked up by a field's kind. */
export function forKind<Extra extends unknown[], Result>(
  table: { [K in Kind]: (value: Values[K], ...extra: Extra) => Result },
  kind: Kind,
): (value: Values[Kind], ...extra: Extra) => Result {
  return table[kind] as (value: Values[Kind], ...extra: Extra) => Result;
}

export function unknownField(name: string, otherwise: string): string {
  const typed = name.slice(0, 64).toLowerCase();
  const nearest = closest(typed, FIELD_NAMES);
  const isNear = distance(typed, nearest) <= Math.max(2, nearest.length / 3);
  return `unknown field ${quote(name)}; ${isNear ? `did you mean "${nearest}"? If not, ` : ''}${otherwise}`;
}
