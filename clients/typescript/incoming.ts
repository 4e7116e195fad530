import { FIELD_NAMES, FIELDS } from '../../lib/record/fields.ts';
import type { RolloutRecord } from '../../lib/record/plain.ts';
import type { Group, Rollout } from '../../lib/shapes/reads.ts';

// Replies spell NaN and the infinities as strings. These put the numbers back, in place.

const FLOATS = FIELD_NAMES.filter((name) => FIELDS[name].kind === 'float64');
const FLOAT_LISTS = FIELD_NAMES.filter((name) => FIELDS[name].kind === 'float32_list');

function revive(holder: object, key: string | number): void {
  const value = Reflect.get(holder, key);
  // A large whole float prints with no point, and so parses as a bigint.
  if (typeof value === 'string' || typeof value === 'bigint') Reflect.set(holder, key, Number(value));
}

export function reviveRollout(rollout: Rollout): Rollout {
  for (const name of Object.keys(rollout)) if (name.startsWith('metrics.')) revive(rollout, name);
  return reviveRecord(rollout);
}

/** A rollout has its floats under the same names. */
export function reviveRecord<T extends object>(record: T): T {
  for (const name of FLOATS) revive(record, name);
  for (const name of FLOAT_LISTS) {
    const list = (Reflect.get(record, name) ?? []) as unknown[];
    for (let index = 0; index < list.length; index++) if (typeof list[index] !== 'number') revive(list, index);
  }
  const { relationships, metrics }: Partial<RolloutRecord> = record;
  for (const relationship of relationships ?? []) revive(relationship, 'weight');
  for (const name in metrics) revive(metrics, name);
  return record;
}

export function reviveGroup(group: Group): Group {
  for (const rollout of group.rollouts) reviveRecord(rollout).records.forEach(reviveRecord);
  return group;
}
