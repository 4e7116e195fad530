import fc from 'fast-check';
import { FIELDS, type Kind } from '../../lib/record/fields.ts';
import type { RecordInput } from '../../lib/record/plain.ts';

const AWKWARD = ["'", '"', '\\', '%', '_', '\0', '\n', '\u2028', '\ufeff', '\uffff', '🙂', '/', '..', '--', ' '];

export const anyText = fc.oneof(
  fc.string({ unit: 'binary', maxLength: 12 }),
  fc.array(fc.constantFrom(...AWKWARD), { maxLength: 4 }).map((parts) => parts.join('')),
);
export const anyId = anyText.filter((text) => text !== '');

const int32 = fc.integer({ min: -(2 ** 31), max: 2 ** 31 - 1 });
const pad = (micros: number) => String(micros).padStart(3, '0');

/** Values in the form in which reads return them, so that a record can be compared with itself. */
const VALUES: Record<Exclude<Kind, 'position' | 'bytes'>, fc.Arbitrary<unknown>> = {
  text: anyText,
  int32,
  int64: fc
    .bigInt(-(2n ** 63n), 2n ** 63n - 1n)
    .map((value) => (Number.isSafeInteger(Number(value)) ? Number(value) : value)),
  float64: fc.double(),
  boolean: fc.boolean(),
  time: fc
    .tuple(fc.date({ min: new Date('0001-01-01'), max: new Date('9999-12-31'), noInvalidDate: true }), fc.nat(999))
    .map(([date, micros]) => date.toISOString().replace('Z', `${pad(micros)}Z`)),
  int32_list: fc.array(int32),
  int8_list: fc.array(fc.integer({ min: -128, max: 127 })),
  float32_list: fc.array(fc.option(fc.float())),
  relationships: fc.array(
    fc.record(
      { target_id: anyText, relation: anyText, weight: fc.double() },
      { requiredKeys: ['target_id', 'relation'] },
    ),
    { maxLength: 3 },
  ),
  metrics: fc.dictionary(anyId, fc.option(fc.double()), { maxKeys: 3, noNullPrototype: true }),
  json: fc.oneof(
    fc
      .json({ maxDepth: 3, stringUnit: 'binary' })
      .map(
        (text) =>
          JSON.parse(text, (_, value) => (typeof value === 'number' && Math.abs(value) > 2 ** 53 ? 1 : value)) ?? 0,
      ),
    fc.bigInt(2n ** 53n + 1n, 2n ** 80n).map((seed) => ({ seed })),
  ),
};

const optional = Object.entries(FIELDS).flatMap(([name, { kind }]) =>
  kind === 'position' || kind === 'bytes' ? [] : [[name, VALUES[kind]]],
);

/** Any valid record, payloads aside. */
export const anyRecord = fc.record(
  { ...Object.fromEntries(optional), id: anyId, rollout_id: anyId, group_id: anyId, parent_id: anyId },
  { requiredKeys: ['id', 'rollout_id'], noNullPrototype: true },
) as fc.Arbitrary<RecordInput>;

export const anyBatch = fc.uniqueArray(anyRecord, { minLength: 1, maxLength: 12, selector: ({ id }) => id });

/** Fixed, so that a run repeats. Set ROLLOUT_TEST_SEED to explore others. */
export const SEED = Number(process.env.ROLLOUT_TEST_SEED ?? 20_261_225);
