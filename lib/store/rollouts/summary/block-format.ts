// A block of a summary: a JSON table of contents, and then the columns' arrays, each at a multiple of 8 bytes.
// Not Arrow, since most columns here are constant or fit a byte or two, and a full read is bound by the download.

import {
  METRIC_NUMBERS,
  type NumberColumn,
  ROLLOUT_NUMBERS,
  ROLLOUT_TEXTS,
  type TextColumn,
} from '../frame/columns.ts';
import { Frame, takeNumbers } from '../frame/frame.ts';
import { distinctTexts, type Texts } from '../frame/texts.ts';

/** A value is `base` plus its item, and the item 0 is no value. With a width of 0, every row has `base`. */
type Stored = readonly [at: number, length: number, width: 0 | 1 | 2 | 4 | 8, base: number | null];

const INTEGERS = { 1: Uint8Array, 2: Uint16Array, 4: Uint32Array };
/** These are stored as their distance from `position`, which is mostly 0. */
const isRelative = (name: NumberColumn): boolean => name === 'last_position' || name.endsWith('_at');
const padded = (bytes: number): number => Math.ceil(bytes / 8) * 8;

export function encodeBlock(frame: Frame): Uint8Array {
  const contents: Record<string, Stored> = {};
  const arrays: [at: number, array: ArrayBufferView][] = [];
  let bytes = 0;
  const put = (name: string, array: ArrayBufferView, ...rest: [number, Stored[2], Stored[3]]): void => {
    contents[name] = [bytes, ...rest];
    arrays.push([bytes, array]);
    bytes += padded(array.byteLength);
  };
  const putNumbers = (name: string, values: Float64Array): void => {
    const [array, width, base] = narrow(values);
    put(name, array, values.length, width, base);
  };
  const putTexts = (name: string, texts: Texts): void => {
    const { codes, values } = distinctTexts(texts);
    const text = Buffer.from(values.join(''));
    putNumbers(name, new Float64Array(codes));
    putNumbers(`${name}.lengths`, new Float64Array(values.map((value) => Buffer.byteLength(value))));
    put(`${name}.text`, text, text.length, 1, 0);
  };

  const { starts, entries } = frame.metrics();
  const positions = frame.numbers('position');
  for (const name of ROLLOUT_NUMBERS)
    putNumbers(name, isRelative(name) ? shift(frame.numbers(name).slice(), positions, -1) : frame.numbers(name));
  for (const name of ROLLOUT_TEXTS) putTexts(name, frame.texts(name));
  putNumbers('metrics', new Float64Array(starts.subarray(1).map((end, row) => end - (starts[row] as number))));
  for (const name of METRIC_NUMBERS) putNumbers(name, entries.numbers(name));
  putTexts('metric_name', entries.texts('metric_name'));

  const json = JSON.stringify(contents);
  const head = padded(json.length + 1);
  const body = Buffer.alloc(head + bytes);
  body.write(`${json}\n`);
  for (const [at, array] of arrays)
    body.set(new Uint8Array(array.buffer, array.byteOffset, array.byteLength), head + at);
  return body;
}

/** `body` must have passed its checksum. */
export function decodeBlock(unaligned: Uint8Array): Frame {
  const { buffer, byteOffset, length: size } = unaligned.byteOffset % 8 === 0 ? unaligned : new Uint8Array(unaligned);
  const body = Buffer.from(buffer, byteOffset, size);
  const jsonEnd = body.indexOf('\n');
  const contents: Record<string, Stored> = JSON.parse(body.toString('latin1', 0, jsonEnd));
  const head = padded(jsonEnd + 1);

  /** Where a name's rows hold no value, they get `missing`. */
  const read = <Target extends Float64Array | Int32Array>(
    name: string,
    Type: new (length: number) => Target,
    missing: number,
    rows?: Int32Array,
  ): Target => {
    const [at, length, width, base] = contents[name] as Stored;
    const values = new Type(rows?.length ?? length);
    if (width === 0) values.fill(base ?? missing);
    else
      widen(
        new INTEGERS[width as 1 | 2 | 4](buffer as ArrayBuffer, byteOffset + head + at, length),
        base as number,
        missing,
        rows,
        values,
      );
    return values;
  };
  const stored = (name: NumberColumn, rows?: Int32Array): Float64Array => {
    const [at, length, width] = contents[name] as Stored;
    if (width !== 8) return read(name, Float64Array, Number.NaN, rows);
    const values = new Float64Array(buffer, byteOffset + head + at, length);
    return rows ? takeNumbers(values, rows) : isRelative(name) ? values.slice() : values;
  };
  const numbers = (name: NumberColumn, rows?: Int32Array): Float64Array => {
    const [, , width, base] = contents[name] as Stored;
    const isUnset = width === 0 && base === null;
    return isRelative(name) && !isUnset ? shift(stored(name, rows), stored('position', rows), 1) : stored(name, rows);
  };
  const texts = (name: TextColumn, rows?: Int32Array): Texts => {
    const starts = runningTotals(read(`${name}.lengths`, Int32Array, 0));
    const from = head + (contents[`${name}.text`] as Stored)[0];
    const textOf = (code: number): string =>
      body.toString('utf8', from + (starts[code] as number), from + (starts[code + 1] as number));
    return { codes: read(name, Int32Array, -1, rows), size: starts.length - 1, textOf };
  };
  const frameAsLongAs = (name: NumberColumn): Frame =>
    new Frame((contents[name] as Stored)[1], {
      numbers,
      texts,
      numbersAt: numbers,
      textsAt: texts,
      metrics: () => ({
        starts: runningTotals(read('metrics', Int32Array, 0)),
        entries: frameAsLongAs('metric_value'),
      }),
    });
  return frameAsLongAs('position');
}

function shift(values: Float64Array, by: Float64Array, sign: 1 | -1): Float64Array {
  for (let at = 0; at < values.length; at++) (values[at] as number) += sign * (by[at] as number);
  return values;
}

function widen(
  items: Uint8Array | Uint16Array | Uint32Array,
  base: number,
  missing: number,
  rows: Int32Array | undefined,
  values: Float64Array | Int32Array,
): void {
  for (let at = 0; at < values.length; at++) {
    const item = items[rows ? (rows[at] as number) : at] as number;
    values[at] = item === 0 ? missing : item + base;
  }
}

function runningTotals(lengths: Int32Array): Int32Array {
  const starts = new Int32Array(lengths.length + 1);
  for (let at = 0; at < lengths.length; at++) starts[at + 1] = (starts[at] as number) + (lengths[at] as number);
  return starts;
}

/** The narrowest array that gives every value back exactly. */
function narrow(values: Float64Array): [array: ArrayBufferView, width: Stored[2], base: Stored[3]] {
  let least = Number.POSITIVE_INFINITY;
  let greatest = Number.NEGATIVE_INFINITY;
  let missing = 0;
  for (let at = 0; at < values.length; at++) {
    const value = values[at] as number;
    if (Number.isNaN(value)) missing++;
    else if (value !== Math.floor(value) || Math.abs(value) > 2 ** 52 || (value === 0 && 1 / value < 0))
      return [values, 8, 0];
    if (value < least) least = value;
    if (value > greatest) greatest = value;
  }
  if (missing === values.length) return [new Uint8Array(), 0, null];
  if (missing === 0 && least === greatest) return [new Uint8Array(), 0, least];
  const width = ([1, 2, 4] as const).find((bytes) => greatest - least + 1 < 256 ** bytes);
  if (!width) return [values, 8, 0];
  const items = new INTEGERS[width](values.length);
  // NaN becomes 0 in an array of integers.
  for (let at = 0; at < values.length; at++) items[at] = (values[at] as number) - least + 1;
  return [items, width, least - 1];
}
