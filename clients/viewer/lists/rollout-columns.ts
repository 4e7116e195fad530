import { isMetricColumn, METRIC_PREFIX } from '../../../lib/record/rollout-fields.ts';
import type { Rollout } from '../../../lib/shapes/reads.ts';

/** Labels of the number columns that come before the metrics, and after. */
const BEFORE = { step: 'Step', reward: 'Reward', advantage: 'Advantage' };
const AFTER = {
  num_output_tokens: 'Tokens',
  num_records: 'Messages',
  num_sequences: 'Sequences',
  policy_version: 'Policy',
};

/** A column of the rollout's row, or `metrics.<name>`. */
export function cellOf(rollout: Rollout, column: string): string | number | boolean | undefined {
  const isMetric = column.startsWith(METRIC_PREFIX);
  const [holder, name] = isMetric ? [rollout.metrics ?? {}, column.slice(METRIC_PREFIX.length)] : [rollout, column];
  return Object.hasOwn(holder, name) ? Reflect.get(holder, name) : undefined;
}

export const metricColumnsOf = (rollouts: readonly Rollout[]): string[] =>
  [...new Set(rollouts.flatMap(({ metrics = {} }) => Object.keys(metrics)))].sort().map((name) => METRIC_PREFIX + name);

/** Labels by column: for those that one of these rollouts has, for the metrics of their list, and for its order. */
export function numberColumnsOf(
  rollouts: readonly Rollout[],
  metricNames: readonly string[],
  order: string | undefined,
): [column: string, label: string][] {
  const sorted = order?.replace(/^-/, '');
  const metrics = [
    ...new Set([...metricColumnsOf(rollouts), ...metricNames.map((name) => METRIC_PREFIX + name)]),
  ].sort();
  const named = metrics.map((column) => [column, column.slice(METRIC_PREFIX.length)] as const);
  const labels = new Map([...Object.entries(BEFORE), ...named, ...Object.entries(AFTER)]);
  if (sorted && !labels.has(sorted)) labels.set(sorted, sorted);
  const tells = (one: Rollout, column: string): boolean =>
    column === 'num_sequences' ? Number(one.num_sequences) > 1 : cellOf(one, column) !== undefined;
  return [...labels].filter(
    ([column]) => column === sorted || isMetricColumn(column) || rollouts.some((one) => tells(one, column)),
  );
}
