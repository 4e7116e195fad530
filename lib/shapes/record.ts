// The tables of fields as shapes. These only describe: the readers in lib/record do the checking, straight from bytes.

import * as z from 'zod/mini';
import { FIELDS, type Field, type Kind } from '../record/fields.ts';
import type * as plain from '../record/plain.ts';
import { ROLLOUT_FIELDS } from '../record/rollout-fields.ts';
import { described, noted } from './described.ts';

const NonFinite = z.enum(['NaN', 'Infinity', '-Infinity']);
/** Its type is that of the number which clients make of it. */
export const Float = noted(z.union([z.number(), NonFinite]), { id: 'Float' }) as z.ZodMiniType<number>;
const Time = noted(z.string(), { format: 'date-time' });
export const Relationship = z.object({ target_id: z.string(), relation: z.string(), weight: z.optional(Float) });
/** A rollout's metrics, which hold no null. */
export const Metrics = z.record(z.string(), Float);

const Int8 = z.int().check(z.gte(-128), z.lte(127));

const IN_REPLIES: Record<Kind, z.ZodMiniType> = {
  text: z.string(),
  int32: z.int32(),
  int64: noted(z.int(), { format: 'int64', minimum: undefined, maximum: undefined }),
  position: z.int(),
  float64: Float,
  boolean: z.boolean(),
  time: Time,
  int32_list: z.array(z.int32()),
  int8_list: z.array(Int8),
  float32_list: z.array(z.nullable(Float)),
  relationships: z.array(Relationship),
  metrics: described(z.record(z.string(), z.nullable(Float)), 'A null unsets that name for the rollout.'),
  json: z.unknown(),
  bytes: noted(z.string(), { contentEncoding: 'base64' }),
};

const IN_ADDS: Record<Kind, z.ZodMiniType> = {
  ...IN_REPLIES,
  time: z.union([Time, z.number()]),
  int8_list: z.array(z.union([Int8, z.boolean()])),
  metrics: z.record(z.string(), z.union([Float, z.boolean(), z.null()])),
};

function shapeOf(
  fields: Record<string, Field>,
  required: readonly string[],
  of: (field: Field) => z.ZodMiniType,
  unset: (shape: z.ZodMiniType) => z.ZodMiniType = z.optional,
): z.ZodMiniType {
  const members = Object.entries(fields).map(([name, field]) => [
    name,
    required.includes(name) ? of(field) : noted(unset(of(field)), field.note ? { description: field.note } : {}),
  ]);
  return z.strictObject(Object.fromEntries(members));
}

const { binary_payload: _, ...READ_FIELDS } = FIELDS;

export const RolloutRecord = noted(
  shapeOf(READ_FIELDS, ['id', 'position'], ({ kind }) => IN_REPLIES[kind]),
  { id: 'Record', description: 'A field that is unset, or was not among the `columns`, is absent.' },
) as z.ZodMiniType<plain.RolloutRecord>;

export const RolloutRow = noted(
  shapeOf(ROLLOUT_FIELDS, ['rollout_id', 'position'], ({ kind }) => (kind === 'metrics' ? Metrics : IN_REPLIES[kind])),
  {
    id: 'Rollout',
    description: 'A rollout, folded from its records. An unset column is absent. `metrics.<name>` has that key.',
    patternProperties: { '^metrics\\.': { $ref: '#/$defs/Float' } },
  },
);

const inAdds = ({ kind, numeric }: Field): z.ZodMiniType =>
  numeric ? z.union([z.string(), z.number()]) : IN_ADDS[kind];
const RecordInput = noted(shapeOf(FIELDS, ['id', 'rollout_id'], inAdds, z.nullish), { id: 'RecordInput' });

export const AddRequest = z.object({ records: z.array(RecordInput) });
export const RejectedRecord = z.object({ record: RecordInput });
