import { quote, RolloutStoreError } from '../../base/errors.ts';
import { LIMITS, MIB } from '../../base/limits.ts';
import { FIELD_NAMES, FIELDS, forKind, type Kind, type Row, type Values } from '../fields.ts';
import { metricsJson } from '../metrics.ts';
import { floatJson, shortestFloat32 } from '../numbers.ts';
import { timeText } from '../time.ts';
import { ITEMS_IN_A_PIECE, listText } from './list-text.ts';
import { oversizedField } from './size.ts';

const WRITERS: { [K in Kind]: (value: Values[K]) => string } = {
  text: (value) => JSON.stringify(value),
  int32: String,
  int64: String,
  position: String,
  float64: floatJson,
  boolean: String,
  time: (value) => `"${timeText(value)}"`,
  int32_list: integersJson,
  int8_list: integersJson,
  float32_list: floatsJson,
  relationships: (value) =>
    listJson(value, ({ target_id, relation, weight }) => {
      const pair = JSON.stringify({ target_id, relation });
      return weight === undefined ? pair : `${pair.slice(0, -1)},"weight":${floatJson(weight)}}`;
    }),
  metrics: metricsJson,
  json: (value) => value,
  bytes: (value) => `"${Buffer.from(value).toString('base64')}"`,
};

/** A record as replies spell it. Unset fields and internal columns are left out. */
export function recordJson(row: Row): string {
  checkFits(row);
  const members: string[] = [];
  for (const name of FIELD_NAMES) {
    const value = row[name];
    if (value !== undefined) members.push(`"${name}":${forKind(WRITERS, FIELDS[name].kind)(value)}`);
  }
  return `{${members.join(',')}}`;
}

/** An add refuses such a record, but a store may hold one from an earlier release. */
function checkFits(row: Row): void {
  const largest = oversizedField(row, LIMITS.replyBytes);
  if (!largest) return;
  const name = row.id === undefined ? `rollout ${quote(row.rollout_id ?? '')}` : `record ${quote(row.id)}`;
  const place = row.position === undefined ? '' : ` at position ${row.position}`;
  throw new RolloutStoreError(
    'TOO_LARGE',
    `The ${name}${place} is over ${LIMITS.replyBytes / MIB} MiB as JSON; read it as Arrow, or ask for columns without ${largest}`,
  );
}

function listJson<T>(list: Iterable<T>, spell: (item: T) => string): string {
  return [...listText(list, spell)].join('');
}

function floatsJson(list: Values['float32_list']): string {
  // JSON.stringify is three times as fast as a string for each item, but it has no spelling for some.
  if (list.length <= ITEMS_IN_A_PIECE && list instanceof Float32Array && list.every(isPlainInJson))
    return JSON.stringify(Array.from(list, shortestFloat32));
  return listJson<number | null>(list, (item) => (item === null ? 'null' : floatJson(shortestFloat32(item))));
}

const isPlainInJson = (item: number): boolean => Number.isFinite(item) && !Object.is(item, -0);

function integersJson(list: Int32Array | Int8Array): string {
  return list.length > ITEMS_IN_A_PIECE ? listJson(list, String) : `[${list.join(',')}]`;
}
