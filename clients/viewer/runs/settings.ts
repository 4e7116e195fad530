// Configs as rows: one for each value that is no object, by its path.

import { compareNaturally } from '../../../lib/shapes/store-search.ts';

export interface Setting {
  readonly path: string;
  /** For each config, as JSON. Undefined where it has none. */
  readonly values: readonly (string | undefined)[];
  readonly differs: boolean;
}

export function settingsOf(configs: readonly unknown[]): Setting[] {
  const flat = configs.map((config) => new Map(config == null ? [] : leavesOf(config, '')));
  const paths = new Set(flat.flatMap((leaves) => [...leaves.keys()]));
  return [...paths].sort(compareNaturally).map((path) => {
    const values = flat.map((leaves) => leaves.get(path));
    return { path, values, differs: values.some((value) => value !== values[0]) };
  });
}

/** A long number is an object too, with no prototype. */
const isObject = (value: unknown): value is object =>
  typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;

function leavesOf(value: unknown, path: string): [path: string, json: string][] {
  const members = isObject(value) ? Object.entries(value) : [];
  if (members.length === 0)
    return isObject(value) && !path ? [] : [[path || 'config', JSON.stringify(value, inKeyOrder)]];
  return members.flatMap(([key, member]) => {
    // Or `{"a.b": 1}` would be taken for `{"a": {"b": 1}}`.
    const step = /^[^."]+$/.test(key) ? key : JSON.stringify(key);
    return leavesOf(member, path ? `${path}.${step}` : step);
  });
}

const inKeyOrder = (_key: string, value: unknown): unknown =>
  isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => compareNaturally(a, b))) : value;
