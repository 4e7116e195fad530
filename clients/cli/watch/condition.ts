// A condition on one step's row of stats, such as `metrics.hacked.mean>0.1 and metrics.hacked.count>=20`.

import { invalid, quote } from '../../../lib/base/errors.ts';
import { StatsRow } from '../../../lib/shapes/reads.ts';

const SIGNS: Readonly<Record<string, (value: number, bound: number) => boolean>> = {
  '>=': (value, bound) => value >= bound,
  '<=': (value, bound) => value <= bound,
  '!=': (value, bound) => value !== bound,
  '>': (value, bound) => value > bound,
  '<': (value, bound) => value < bound,
  '=': (value, bound) => value === bound,
};
/** A metric's name may hold a sign or the word "and", so a test ends only at a sign with a number after it. */
const TEST = /\s*(.+?)\s*(>=|<=|!=|[<>=])\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)(?:\s+and\s+(?=\S)|\s*$)/gisy;
const NESTED = ['key', 'reward', 'metrics', 'stop_reasons'];
const PLAIN = Object.keys(StatsRow.shape).filter((name) => !NESTED.includes(name));
const OF_REWARD = Object.keys(StatsRow.shape.reward.shape).map((name) => `reward.${name}`);
const FIELDS = ['metrics.NAME.mean', 'metrics.NAME.count', ...OF_REWARD, 'stop_reasons.NAME', 'step', ...PLAIN];

export interface Field {
  readonly name: string;
  /** The metric that it is about, if any. */
  readonly metric?: string;
  valueIn(row: StatsRow): unknown;
}

export interface Condition {
  readonly text: string;
  readonly tests: readonly { readonly field: Field; passes(value: number): boolean }[];
}

/** What a step says of a condition. */
export interface Reading {
  readonly step: number;
  readonly holds: boolean;
  /** By the names of the fields. */
  readonly values: Record<string, number>;
  /** How many rollouts they rest on. */
  readonly rollouts: number;
  /** How many the step has. */
  readonly outOf: number;
}

const own = <T>(members: Record<string, T>, name: string): T | undefined =>
  Object.hasOwn(members, name) ? members[name] : undefined;

export function conditionIn(text: string): Condition {
  if (text === '' || text.replace(TEST, '') !== '') throw invalid(`Write a test such as 'metrics.hacked.mean>0.1'.`);
  const tests = Array.from(text.matchAll(TEST), ([, name = '', sign = '', bound]) => ({
    field: fieldOf(name),
    passes: (value: number) => SIGNS[sign]?.(value, Number(bound)) ?? false,
  }));
  return { text, tests };
}

function fieldOf(name: string): Field {
  const [, metric, statistic] = /^metrics\.(.+)\.(mean|count)$/s.exec(name) ?? [];
  if (metric) return { name, metric, valueIn: ({ metrics }) => own(metrics, metric)?.[statistic as 'mean' | 'count'] };
  const [, reason] = /^stop_reasons\.(.+)$/s.exec(name) ?? [];
  if (reason) return { name, valueIn: ({ stop_reasons }) => own(stop_reasons, reason) ?? 0 };
  if (OF_REWARD.includes(name)) return { name, valueIn: ({ reward }) => Reflect.get(reward, name.split('.')[1] ?? '') };
  if (PLAIN.includes(name) || name === 'step')
    return { name, valueIn: (row) => Reflect.get(row, name === 'step' ? 'key' : name) };
  throw invalid(`A step's stats have no ${quote(name)}. Choose from ${FIELDS.join(', ')}.`);
}

/** A step that lacks one of the values says nothing, so steps that have no labels do not interrupt a condition. */
export function readingsOf({ tests }: Condition, rows: readonly StatsRow[]): Reading[] {
  return rows.flatMap((row) => {
    const found = tests.map(({ field }) => field.valueIn(row));
    if (typeof row.key !== 'number' || !found.every((value) => typeof value === 'number')) return [];
    const counts = tests.flatMap(({ field: { metric } }) => (metric ? (own(row.metrics, metric)?.count ?? 0) : []));
    const outOf = row.rollouts || row.unrewarded;
    return {
      step: row.key,
      holds: tests.every(({ passes }, nth) => passes(found[nth] as number)),
      values: Object.fromEntries(tests.map(({ field }, nth) => [field.name, found[nth] as number])),
      rollouts: counts.length > 0 ? Math.min(...counts) : outOf,
      outOf,
    };
  });
}
