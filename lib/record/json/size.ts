// Whether a record fits in a reply as JSON, found without spelling it. A NUL is one byte in Arrow and six in JSON, and
// a number in a list grows likewise.

import { sum } from '../../base/lists.ts';
import { FIELD_NAMES, FIELDS, type FieldName, forKind, type Kind, type Row, type Values } from '../fields.ts';
import { floatJson, shortestFloat32 } from '../numbers.ts';

/** A field's name and punctuation, and a value that is one number or time. */
const FIELD_BYTES = 64;
const ESCAPE_BYTES = Uint8Array.from(
  { length: 0x5d },
  (_, unit) => JSON.stringify(String.fromCharCode(unit)).length - 3,
);

/** The size of a text in JSON, without its quotes. */
export function textJsonBytes(text: string): number {
  let bytes = Buffer.byteLength(text);
  for (let at = 0; at < text.length; at++) {
    const unit = text.charCodeAt(at);
    if (unit < ESCAPE_BYTES.length) bytes += ESCAPE_BYTES[unit] as number;
  }
  return bytes;
}

/** Without `isExact` it answers at once, with the most that a value of this length can take. */
const SIZES: { [K in Kind]: (value: Values[K], isExact: boolean) => number } = {
  text: textBytes,
  int32: () => 0,
  int64: () => 0,
  position: () => 0,
  float64: () => 0,
  boolean: () => 0,
  time: () => 0,
  int32_list: (list, isExact) => (isExact ? integersBytes(list) : 12 * list.length),
  int8_list: (list, isExact) => (isExact ? integersBytes(list) : 5 * list.length),
  float32_list: (list, isExact) => (isExact ? floatsBytes(list) : 23 * list.length),
  relationships: (list, isExact) =>
    sum(list, ({ target_id, relation }) => 72 + textBytes(target_id, isExact) + textBytes(relation, isExact)),
  metrics: (metrics) => 1024 * metrics.size,
  json: (json, isExact) => (isExact ? Buffer.byteLength(json) : 3 * json.length),
  // A payload is stored apart, and read as it is.
  bytes: () => 0,
};

/** If the row's JSON may be over `limit`, its largest field. */
export function oversizedField(row: Row, limit: number): FieldName | undefined {
  const sizeOf = (name: FieldName, isExact: boolean): number => {
    const value = row[name];
    return value === undefined ? 0 : FIELD_BYTES + forKind(SIZES, FIELDS[name].kind)(value, isExact);
  };
  let most = 0;
  for (const name in row) if (name in FIELDS) most += sizeOf(name as FieldName, false);
  if (most <= limit) return undefined;
  const sizes = FIELD_NAMES.map((name) => sizeOf(name, true));
  return sum(sizes, Number) > limit ? FIELD_NAMES[sizes.indexOf(Math.max(...sizes))] : undefined;
}

function textBytes(text: string, isExact: boolean): number {
  return isExact ? textJsonBytes(text) : 6 * text.length;
}

function integersBytes(list: Int32Array | Int8Array): number {
  let bytes = 0;
  for (let at = 0; at < list.length; at++) {
    const item = list[at] as number;
    bytes += item < 0 ? 3 : 2;
    for (let bound = 10; bound <= Math.abs(item); bound *= 10) bytes++;
  }
  return bytes;
}

function floatsBytes(list: Values['float32_list']): number {
  let [bytes, last, lastBytes]: [number, number | null, number] = [0, null, 5];
  for (const item of list as Iterable<number | null>) {
    if (!Object.is(item, last)) lastBytes = item === null ? 5 : floatJson(shortestFloat32(item)).length + 1;
    last = item;
    bytes += lastBytes;
  }
  return bytes;
}
