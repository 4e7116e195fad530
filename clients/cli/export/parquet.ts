import { fileWriter, ParquetWriter } from 'hyparquet-writer';
import { FIELDS, type Kind } from '../../../lib/record/fields.ts';
import { ROLLOUT_FIELDS } from '../../../lib/record/rollout-fields.ts';
import { timeFromText } from '../../../lib/record/time.ts';
import { recordRuns, rolloutRuns, type Source } from './source.ts';

type SchemaElement = ParquetWriter['schema'][number];
type Shape = (name: string) => SchemaElement[];

const leaf =
  (element: Omit<SchemaElement, 'name'>): Shape =>
  (name) => [{ name, repetition_type: 'OPTIONAL', ...element }];
const listOf =
  (item: Shape): Shape =>
  (name) => [
    { name, repetition_type: 'OPTIONAL', converted_type: 'LIST', num_children: 1 },
    { name: 'list', repetition_type: 'REPEATED', num_children: 1 },
    ...item('element'),
  ];

const text = leaf({ type: 'BYTE_ARRAY', converted_type: 'UTF8' });
const float64 = leaf({ type: 'DOUBLE' });

const SHAPES: Record<Kind, Shape> = {
  text,
  int32: leaf({ type: 'INT32' }),
  int64: leaf({ type: 'INT64' }),
  position: leaf({ type: 'INT64' }),
  float64,
  boolean: leaf({ type: 'BOOLEAN' }),
  time: leaf({ type: 'INT64', logical_type: { type: 'TIMESTAMP', isAdjustedToUTC: true, unit: 'MICROS' } }),
  int32_list: listOf(leaf({ type: 'INT32' })),
  int8_list: listOf(leaf({ type: 'INT32', converted_type: 'INT_8' })),
  float32_list: listOf(leaf({ type: 'FLOAT' })),
  relationships: listOf((name) => [
    { name, repetition_type: 'OPTIONAL', num_children: 3 },
    ...text('target_id'),
    ...text('relation'),
    ...float64('weight'),
  ]),
  metrics: (name) => [
    { name, repetition_type: 'OPTIONAL', converted_type: 'MAP', num_children: 1 },
    { name: 'key_value', repetition_type: 'REPEATED', num_children: 2 },
    { name: 'key', repetition_type: 'REQUIRED', type: 'BYTE_ARRAY', converted_type: 'UTF8' },
    ...float64('value'),
  ],
  json: text,
  bytes: leaf({ type: 'BYTE_ARRAY' }),
};

const HOLD_FLOATS: readonly Kind[] = ['float64', 'float32_list', 'relationships', 'metrics'];

/** Each run of rows becomes a row group. */
export async function write(source: Source, path: string): Promise<void> {
  const columns = Object.entries(source.isRollouts ? ROLLOUT_FIELDS : FIELDS);
  const schema = [
    { name: 'root', num_children: columns.length },
    ...columns.flatMap(([name, { kind }]) => SHAPES[kind](name)),
  ];
  const writer = new ParquetWriter({ writer: fileWriter(path), schema });
  for await (const run of source.isRollouts ? rolloutRuns(source) : recordRuns(source)) {
    const columnData = columns.map(([name, { kind }]) => ({
      name,
      data: run.map((row) => cellOf(Reflect.get(row, name), kind)),
      // A dictionary would take -0 for 0.
      encoding: HOLD_FLOATS.includes(kind) ? ('PLAIN' as const) : undefined,
    }));
    await writer.write({ columnData, rowGroupSize: run.length });
  }
  await writer.finish();
}

function cellOf(value: unknown, kind: Kind): unknown {
  if (value === undefined) return null;
  if (kind === 'position' || kind === 'int64') return BigInt(value as number | bigint);
  // Records come as Arrow, but rollouts as JSON.
  if (kind === 'time' && typeof value === 'string') return timeFromText(value);
  if (kind === 'metrics' && !(value instanceof Map)) return new Map(Object.entries(value as object));
  return kind !== 'bytes' && ArrayBuffer.isView(value) ? Array.from(value as Int32Array) : value;
}
