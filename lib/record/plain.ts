import { naming } from './bad-value.ts';
import type { FIELDS, Relationship } from './fields.ts';
import { type Json, stringifyJson } from './json/values.ts';

// Records as programs see them: ordinary JavaScript values.

interface PlainValues {
  text: string;
  int32: number;
  /** A bigint only past 2^53. */
  int64: number | bigint;
  position: number;
  float64: number;
  boolean: boolean;
  /** ISO 8601 in UTC, with microseconds. */
  time: string;
  int32_list: number[];
  int8_list: number[];
  float32_list: (number | null)[];
  relationships: Relationship[];
  metrics: Record<string, number | null>;
  json: Json;
  bytes: Uint8Array;
}

interface InputValues extends Pick<PlainValues, 'text' | 'int32' | 'int64' | 'position' | 'float64' | 'boolean'> {
  time: string | number | Date;
  int32_list: ArrayLike<number | bigint>;
  int8_list: ArrayLike<number | boolean>;
  float32_list: ArrayLike<number | null>;
  relationships: readonly Relationship[];
  metrics: Readonly<Record<string, number | boolean | null>> | ReadonlyMap<string, number | boolean | null>;
  json: unknown;
  /** Bytes, or base64 text. */
  bytes: Uint8Array | string;
}

type Fields = typeof FIELDS;
type InputOf<F extends Fields[keyof Fields]> =
  InputValues[F['kind']] | (F extends { numeric: true } ? number | bigint : never);

/** A record to add. Only `id` and `rollout_id` are required. */
export type RecordInput = { readonly [Name in keyof Fields]?: InputOf<Fields[Name]> | null } & {
  readonly id: string | number | bigint;
  readonly rollout_id: string | number | bigint;
};

/** A record as read. Unset fields, and those that `columns` left out, are absent. */
export type RolloutRecord = {
  -readonly [Name in Exclude<keyof Fields, 'binary_payload'>]?: PlainValues[Fields[Name]['kind']];
} & { id: string; position: number };

/** The JSON that the HTTP API takes, so that one validation serves programs and requests alike. */
export function inputJson(record: RecordInput, index: number): string {
  const payload = record?.binary_payload;
  const sent =
    payload instanceof Uint8Array ? { ...record, binary_payload: Buffer.from(payload).toString('base64') } : record;
  return naming(index, () => stringifyJson(sent));
}
