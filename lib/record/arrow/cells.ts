// Reads single cells of a user's Arrow columns, whatever their types, trusting no offset.

import { isUtf8 } from 'node:buffer';
import { RolloutStoreError } from '../../base/errors.ts';
import { LIMITS, MIB } from '../../base/limits.ts';
import { BadValue } from '../bad-value.ts';
import { AddCounts } from '../check.ts';
import { textJsonBytes } from '../json/size.ts';
import { stringifyJson } from '../json/values.ts';
import { checkTime, timeText } from '../time.ts';
import * as arrow from './apache.cjs';
import { malformed } from './framing.ts';

const { DataType } = arrow;

/** About what an item of a list or a struct takes in memory on its way to JSON. A null takes nothing in the body. */
export const ITEM_BYTES = 28;

export interface Cell {
  readonly data: arrow.Data;
  readonly index: number;
}

/** Dictionaries and null lists let a small body stand for a huge one, so every cell is paid for. */
export class Budget {
  readonly counts = new AddCounts();
  private left: number = LIMITS.decodedBytes;

  spend(bytes: number): void {
    this.left -= bytes;
    if (this.left < 0)
      throw new RolloutStoreError(
        'TOO_LARGE',
        `body: over ${LIMITS.decodedBytes / MIB} MiB once decoded; split the batch`,
      );
  }
}

/** Follows a dictionary to its value. Undefined for null. */
export function cellAt(data: arrow.Data, index: number): Cell | undefined {
  if (!(index >= 0 && index < data.length)) throw malformed();
  if (DataType.isNull(data.type) || !data.getValid(index)) return undefined;
  if (!DataType.isDictionary(data.type)) return { data, index };
  let key = Number(data.values[index]);
  for (const chunk of data.dictionary?.data ?? []) {
    if (key < chunk.length) return cellAt(chunk, key);
    key -= chunk.length;
  }
  throw malformed();
}

export const isText = ({ data }: Cell): boolean => DataType.isUtf8(data.type) || DataType.isLargeUtf8(data.type);
export const isBinary = ({ data }: Cell): boolean => DataType.isBinary(data.type) || DataType.isLargeBinary(data.type);
export const isList = ({ data }: Cell): boolean => DataType.isList(data.type) || DataType.isFixedSizeList(data.type);

export function bytesOf({ data, index }: Cell, budget: Budget): Buffer {
  const [start, end] = checkRange(
    Number(data.valueOffsets[index]),
    Number(data.valueOffsets[index + 1]),
    data.values.length,
  );
  budget.spend(end - start);
  return Buffer.from(data.values.buffer, data.values.byteOffset + start, end - start);
}

export function textOf(cell: Cell, budget: Budget): string {
  const bytes = bytesOf(cell, budget);
  if (!isUtf8(bytes)) throw new BadValue('not valid UTF-8');
  return bytes.toString();
}

export function itemsOf({ data, index }: Cell): { items: arrow.Data; start: number; end: number } {
  const [items] = data.children;
  if (!items) throw malformed();
  const size = DataType.isFixedSizeList(data.type) ? data.type.listSize : undefined;
  const [start, end] =
    size === undefined
      ? checkRange(data.valueOffsets[index], data.valueOffsets[index + 1], items.length)
      : checkRange(index * size, (index + 1) * size, items.length);
  return { items, start, end };
}

/** Any cell as JSON, so that it meets the same checks as a value that came as JSON. */
export function jsonOf(cell: Cell | undefined, budget: Budget): string {
  budget.spend(4);
  if (!cell) return 'null';
  const { data, index } = cell;
  const type: arrow.DataType = data.type;
  if (isText(cell)) return quoted(textOf(cell, budget), budget);
  if (isBinary(cell)) throw new BadValue('holds bytes, which belong in binary_payload');
  if (DataType.isMap(type)) return entriesJson(cell, budget);
  if (isList(cell)) {
    const { items, start, end } = itemsOf(cell);
    budget.spend((end - start) * ITEM_BYTES);
    return `[${Array.from({ length: end - start }, (_, at) => jsonOf(cellAt(items, start + at), budget)).join(',')}]`;
  }
  if (DataType.isStruct(type)) {
    const members = type.children.map(({ name }, at) => {
      budget.spend(ITEM_BYTES + name.length);
      return `${quoted(name, budget)}:${jsonOf(cellAt(data.children[at] as arrow.Data, index), budget)}`;
    });
    return `{${members.join(',')}}`;
  }
  const isBool = data.typeId === arrow.Type.Bool;
  const value = data.values[isBool ? index >> 3 : index];
  if (value === undefined) throw malformed();
  if (isBool) return String(Boolean(value & (1 << (index & 7))));
  if (DataType.isTimestamp(type)) return `"${timeText(checkTime((value * 1_000_000n) / 1000n ** BigInt(type.unit)))}"`;
  return stringifyJson(isHalf(data) ? arrow.util.uint16ToFloat64(value) : value);
}

/**
 * A struct gives every row the same names, so there a null is a name that the row does not have. Only a map, the list of
 * `{key, value}` that tables hold, or JSON text can unset a metric.
 */
export function metricsJsonOf(cell: Cell, budget: Budget): string {
  const { data, index } = cell;
  if (isList(cell) && String(data.children[0]?.type.children?.map(({ name }: arrow.Field) => name)) === 'key,value')
    return entriesJson(cell, budget);
  if (!DataType.isStruct(data.type)) return jsonOf(cell, budget);
  const members = data.type.children.flatMap(({ name }, at) => {
    const member = cellAt(data.children[at] as arrow.Data, index);
    budget.spend(member ? ITEM_BYTES + name.length : 1);
    return member ? `${quoted(name, budget)}:${jsonOf(member, budget)}` : [];
  });
  return `{${members.join(',')}}`;
}

/** The text itself is paid for. Its escapes can take five times as much again. */
function quoted(text: string, budget: Budget): string {
  budget.spend(textJsonBytes(text) - Buffer.byteLength(text));
  return JSON.stringify(text);
}

/** Pairs of a key and a value, as one object. */
function entriesJson(cell: Cell, budget: Budget): string {
  const { items, start, end } = itemsOf(cell);
  const [keys, values] = items.children;
  if (!keys || !values) throw malformed();
  budget.spend((end - start) * ITEM_BYTES);
  const members = Array.from({ length: end - start }, (_, at) => {
    const key = cellAt(keys, start + at);
    if (!key || !isText(key)) throw new BadValue('the keys of a map must be text; cast them to string');
    return `${jsonOf(key, budget)}:${jsonOf(cellAt(values, start + at), budget)}`;
  });
  return `{${members.join(',')}}`;
}

export const isHalf = ({ type }: arrow.Data): boolean =>
  DataType.isFloat(type) && type.precision === arrow.Precision.HALF;

function checkRange(start: number, end: number, length: number): [number, number] {
  if (!(start >= 0 && start <= end && end <= length)) throw malformed();
  return [start, end];
}
