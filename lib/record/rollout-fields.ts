import { FIELDS, type Field, type Row } from './fields.ts';

/** A whole number that may not fit 32 bits. */
const COUNT = { kind: 'position' } as const;

const pick = <Name extends keyof typeof FIELDS>(...names: Name[]): Pick<typeof FIELDS, Name> =>
  Object.fromEntries(names.map((name) => [name, FIELDS[name]])) as Pick<typeof FIELDS, Name>;

/** What a rollout has from the first record that sets it. */
export const FIRST_FIELDS = pick(
  'rollout_id',
  'position',
  'step',
  'dataset',
  'problem_id',
  'group_id',
  'policy_version',
  'created_at',
);

/** The row of a rollout, folded from its records. */
export const ROLLOUT_FIELDS = {
  ...FIRST_FIELDS,
  ...pick(
    'reward',
    'advantage',
    'stop_reason',
    'done',
    'include_in_training',
    'exclude_reason',
    'grader_id',
    'metrics',
  ),
  num_records: COUNT,
  num_sequences: COUNT,
  num_output_tokens: COUNT,
  oldest_policy_version: COUNT,
} as const satisfies Record<string, Field>;

/** One name of `metrics`. */
export const METRIC: Field = { kind: 'float64' };
export const METRIC_PREFIX = 'metrics.';

export type RolloutFieldName = keyof typeof ROLLOUT_FIELDS;
export type MetricColumn = `metrics.${string}`;
export type RolloutColumn = RolloutFieldName | MetricColumn;

/** Any subset of a rollout's columns. An unset one is absent. */
export type RolloutCells = Pick<Row, RolloutFieldName & keyof Row> & {
  position: number;
  num_records?: number;
  oldest_policy_version?: number;
  [metric: MetricColumn]: number | undefined;
};

export const ROLLOUT_FIELD_NAMES = Object.keys(ROLLOUT_FIELDS) as RolloutFieldName[];

export const isMetricColumn = (name: string): name is MetricColumn => name.startsWith(METRIC_PREFIX);
export const isRolloutColumn = (name: string): name is RolloutColumn =>
  Object.hasOwn(ROLLOUT_FIELDS, name) || isMetricColumn(name);
export const fieldOfColumn = (name: RolloutColumn): Field => (isMetricColumn(name) ? METRIC : ROLLOUT_FIELDS[name]);

/** An annotation has this role and `sequence_order`, so that it outranks every other record and the latest one wins. */
export const ANNOTATION = { role: 'grader', sequence_order: 2 ** 31 - 1 } as const;
