import fc from 'fast-check';
import { FIELDS, PUBLIC_COLUMNS } from '../../lib/record/fields.ts';
import { shortestFloat32 } from '../../lib/record/numbers.ts';
import type { RecordInput } from '../../lib/record/plain.ts';
import { ROLLOUT_FIELDS } from '../../lib/record/rollout-fields.ts';
import { anyId, anyRecord, anyText } from '../support/arbitrary-records.ts';
import { type Filters, fieldOf, type Row, rollouts } from './model.ts';

const SCALAR_KINDS = ['text', 'int32', 'int64', 'position', 'float64', 'boolean', 'time'];
const fieldsOf = (kinds: string[]): string[] => PUBLIC_COLUMNS.filter((name) => kinds.includes(FIELDS[name].kind));
const GROUPING = [
  'step',
  'dataset',
  'problem_id',
  'rollout_id',
  'id',
  'policy_version',
  'reward',
  'group_id',
  'metrics.a',
  'text',
  'notes',
];
const ROLLOUT_KEYS = Object.keys(ROLLOUT_FIELDS).filter((name) => name !== 'metrics');
const METADATA_KEYS = ['metadata.a', 'metadata.a.b', 'metadata.c', 'metadata.constructor'];

const isSearch = (name: string): boolean => name === 'text' || name === 'notes';

/** Any subset of these keys. */
export const someOf = <T>(shape: { [K in keyof T]: fc.Arbitrary<T[K]> }): fc.Arbitrary<Partial<T>> =>
  fc.record(shape, { requiredKeys: [], noNullPrototype: true });

const reward = fc.oneof(
  { weight: 6, arbitrary: fc.constantFrom(0, 1, 1, -0, 0.125, -2.5) },
  fc.constantFrom(Number.NaN, Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY),
);
const leaf = fc.oneof(fc.constantFrom(null, true, false, 0, 1, 1.5, '1', 2n ** 53n + 1n, [1]), anyText);
const metadata = someOf({ a: fc.oneof(leaf, someOf({ b: leaf })), 'a.b': leaf, c: leaf });

/** Float32 lists in the digits in which replies print them. */
function asPrinted(record: RecordInput): RecordInput {
  const lists = fieldsOf(['float32_list']);
  const entries = Object.entries(record).map(([name, value]) => [
    name,
    lists.includes(name) ? (value as (number | null)[]).map((item) => item && shortestFloat32(item)) : value,
  ]);
  return Object.fromEntries(entries);
}

/** Records that fall into a few rollouts and groups, and so interleave, grade late, regrade and contradict themselves. */
export const anyRun: fc.Arbitrary<RecordInput[]> = fc
  .record({
    rolloutIds: fc.uniqueArray(anyId, { minLength: 30, maxLength: 70 }),
    names: fc.uniqueArray(anyId, { minLength: 3, maxLength: 3 }),
  })
  .chain(({ rolloutIds, names }) => {
    const name = fc.constantFrom(...names);
    const usually = <T>(value: fc.Arbitrary<T>) => fc.option(value, { nil: undefined, freq: 6 });
    const crowded = fc.record({
      rollout_id: fc.constantFrom(...rolloutIds),
      problem_id: usually(name),
      dataset: fc.constantFrom(undefined, names[0]),
      group_id: fc.constantFrom(undefined, undefined, undefined, ...names.slice(1)),
      stop_reason: fc.constantFrom(undefined, undefined, 'length', '__proto__'),
      metrics: fc.option(someOf({ a: fc.option(reward), 'b.c': fc.nat(3) }), { nil: undefined, freq: 2 }),
      step: usually(fc.nat(1)),
      sequence_order: usually(fc.constantFrom(-1, 0, 1, 2, 2 ** 31 - 1)),
      policy_version: usually(fc.oneof(name, fc.constantFrom('9', '10', '10.0', '2.5'))),
      num_output_tokens: usually(fc.nat(1000)),
      reward: fc.option(reward, { nil: undefined, freq: 2 }),
      done: fc.constantFrom(...Array(5).fill(undefined), true, true, false),
      include_in_training: fc.constantFrom(...Array(5).fill(undefined), true, false),
      kind: fc.constantFrom('any', 'any', 'any', 'any', 'grade', 'note'),
    });
    const one = fc.tuple(anyRecord, crowded, someOf({ metadata }));
    return fc.uniqueArray(one, { minLength: 100, maxLength: 200, selector: ([{ id }]) => id });
  })
  .map((parts) =>
    parts.map(([record, { step, kind, ...crowded }, more], index) => {
      // Steps drift upward, as in a run, so that tables differ in their ranges.
      // Most rollouts keep their records near each other, as in a run, and some are graded much later.
      const rollout_id =
        index % 5 === 0
          ? crowded.rollout_id
          : (parts[index - (index % 5) + (index % 2)]?.[1].rollout_id ?? crowded.rollout_id);
      const all = {
        ...record,
        ...crowded,
        ...more,
        // A version that ends inside an add has no exact count of several sequences. They have tests of their own.
        parent_id: undefined,
        input_tokens: record.output_tokens?.length ? undefined : record.input_tokens,
        rollout_id,
        step: step === undefined ? step : step + Math.floor(index / 60),
      };
      const { id, reward, metrics, grader_id, content, sequence_order, include_in_training, done, exclude_reason } =
        all;
      const grade = {
        id,
        rollout_id,
        reward,
        metrics,
        grader_id,
        sequence_order,
        include_in_training,
        done,
        exclude_reason,
      };
      const chosen =
        kind === 'any' ? all : kind === 'grade' ? grade : { ...grade, role: 'grader', content, num_output_tokens: 5 };
      return asPrinted(Object.fromEntries(Object.entries(chosen).filter(([, value]) => value !== undefined)) as never);
    }),
  );

/** Tests of one of these keys, whose values mostly occur in `rows`. */
function anyEntry(rows: readonly Row[], names: string[]): fc.Arbitrary<[string, unknown]> {
  const testsOn = (name: string): fc.Arbitrary<[string, unknown]> => {
    const values = rows
      .map((row) => fieldOf(row, isSearch(name) ? 'content' : name))
      .filter((one) => one !== undefined && typeof one !== 'object');
    const value = fc.constantFrom(...(values.length > 0 ? values : [name.startsWith('metrics.') ? 1 : 'absent']));
    const isText = name.startsWith('metadata.') || fieldsOf(['text']).includes(name);
    const part = value.map((text) => [...String(text)].slice(1, 3).join(''));
    const pattern = fc.constantFrom('^[a-z]', '[0-9]{2}|[%_]$', '^$', '🙂|\\\\');
    const searches = [fc.record({ contains: part }), fc.record({ matches: pattern })];
    if (isSearch(name)) return fc.tuple(fc.constant(name), fc.oneof(...searches));
    const byNumber =
      name === 'policy_version' ? [fc.constantFrom({ gte: 9.5 }, { eq: 10 }, { ne: 9 }, { in: [9, 2.5] })] : [];
    const test = fc.oneof(
      ...byNumber,
      ...['eq', 'ne', 'lt', 'lte', 'gt', 'gte'].map((operator) => value.map((operand) => ({ [operator]: operand }))),
      fc.record({ in: fc.array(fc.option(value), { maxLength: 5 }) }),
      fc.record({ is_null: fc.boolean() }),
      ...(isText ? searches : []),
    );
    const both = fc.tuple(test, test).map(([one, other]) => ({ ...one, ...other }));
    return fc.tuple(
      fc.constant(name),
      fc.oneof(test, test, test, both, value, fc.constantFrom(null, isText ? '' : null)),
    );
  };
  return fc.oneof(...names.map(testsOn));
}

const oneOrTwo = (...entries: fc.Arbitrary<[string, unknown]>[]): fc.Arbitrary<Filters> =>
  fc.array(fc.oneof(...entries), { minLength: 1, maxLength: 2 }).map(Object.fromEntries);

export const anyFilters = (rows: readonly Row[]): fc.Arbitrary<Filters> =>
  oneOrTwo(...[fieldsOf(SCALAR_KINDS), GROUPING, METADATA_KEYS].map((names) => anyEntry(rows, names)));

export function anyWhere(rows: readonly Row[]): fc.Arbitrary<Filters> {
  const folded = rollouts(rows, {}).rollouts as Row[];
  return oneOrTwo(
    anyEntry(folded, ROLLOUT_KEYS),
    anyEntry(folded, ['step', 'dataset', 'reward', 'metrics.a', 'metrics.b.c']),
    anyEntry(rows, METADATA_KEYS),
    fc.tuple(fc.constant('any'), anyFilters(rows)),
  );
}

export const anyColumns = fc.subarray([...PUBLIC_COLUMNS], { minLength: 1, maxLength: 4 });
export const anyRolloutColumns = fc.subarray([...ROLLOUT_KEYS, 'metrics', 'metrics.a'], { minLength: 1, maxLength: 4 });
