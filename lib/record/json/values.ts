import { BadValue } from '../bad-value.ts';
import { NON_FINITE } from '../numbers.ts';
import { JsonScanner } from './scanner.ts';

// Free-form JSON, as `metadata` holds it.

export type Json = null | boolean | number | bigint | string | Json[] | { [key: string]: Json };

/** Compact, standard JSON for the next value. Numbers keep their digits; NaN and the infinities become strings. */
export function readJsonText(scanner: JsonScanner): string {
  // Bytes, not string pieces: a body of millions of tiny values must not become millions of objects.
  let out = Buffer.allocUnsafe(256);
  let length = 0;
  const reserve = (bytes: number): void => {
    if (length + bytes > out.length) out = Buffer.concat([out.subarray(0, length)], length * 2 + bytes);
  };
  const write = (text: string): void => {
    reserve(text.length > 1024 ? Buffer.byteLength(text) : text.length * 3);
    if (text.length === 1) out[length++] = text.charCodeAt(0);
    else length += out.write(text, length);
  };
  const copyIfPlain = (): boolean => {
    const end = scanner.endOfPlainValue();
    reserve(end - scanner.at);
    if (end === scanner.at) return false;
    while (scanner.at < end) out[length++] = scanner.bytes[scanner.at++] as number;
    return true;
  };
  const copy = (depth: number): void => {
    if (copyIfPlain()) return;
    const type = scanner.nextType();
    if (type === 'array') {
      scanner.checkDepth(depth);
      write('[');
      scanner.array((index) => {
        if (index > 0) write(',');
        copy(depth + 1);
      });
      write(']');
    } else if (type === 'object') {
      scanner.checkDepth(depth);
      write('{');
      const start = length;
      scanner.object((key) => {
        write(`${length > start ? ',' : ''}${JSON.stringify(key.toWellFormed())}:`);
        copy(depth + 1);
      });
      write('}');
    } else if (type === 'number') {
      const literal = scanner.literal();
      write(NON_FINITE.has(literal) ? `"${literal}"` : literal);
    } else if (type === 'text') write(JSON.stringify(scanner.text().toWellFormed()));
    else write(scanner.takeNull() ? 'null' : String(scanner.boolean()));
  };
  copy(1);
  return out.toString('utf8', 0, length);
}

/** The next value as JavaScript. An integer that a number cannot hold is a bigint. */
export function readJson(scanner: JsonScanner, depth = 1): Json {
  switch (scanner.nextType()) {
    case 'array': {
      scanner.checkDepth(depth);
      const items: Json[] = [];
      scanner.array(() => items.push(readJson(scanner, depth + 1)));
      return items;
    }
    case 'object': {
      scanner.checkDepth(depth);
      const entries: [string, Json][] = [];
      scanner.object((key) => entries.push([key, readJson(scanner, depth + 1)]));
      return Object.fromEntries(entries);
    }
    case 'number': {
      const literal = scanner.literal();
      const value = Number(literal);
      return Number.isSafeInteger(value) || !/^-?\d{1,4000}$/.test(literal) ? value : BigInt(literal);
    }
    case 'text':
      return scanner.text();
    default:
      return scanner.takeNull() ? null : scanner.boolean();
  }
}

export function parseJson(source: string | Uint8Array): Json {
  const scanner = new JsonScanner(typeof source === 'string' ? Buffer.from(source) : source);
  scanner.takeByteOrderMark();
  const value = readJson(scanner);
  scanner.finish();
  return value;
}

/** JSON that `stringifyJson` writes as it stands. */
export class JsonText {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

/** Like `JSON.stringify`, but nothing is lost: NaN, -0, bigints, maps and typed arrays. */
export function stringifyJson(value: unknown, depth = 0): string {
  if (depth > 1000) throw new BadValue('contains itself, or is nested far too deep');
  if (value === undefined || value === null) return 'null';
  if (typeof value === 'string') return JSON.stringify(value);
  if (typeof value === 'function' || typeof value === 'symbol') throw new BadValue(`a ${typeof value} is not JSON`);
  if (typeof value !== 'object') return Object.is(value, -0) ? '-0.0' : String(value);
  if (value instanceof JsonText) return value.text;
  if (value instanceof Date) return JSON.stringify(value);
  if (!(value instanceof Map) && Symbol.iterator in value) {
    return `[${Array.from(value as Iterable<unknown>, (item) => stringifyJson(item, depth + 1)).join(',')}]`;
  }
  const members = (value instanceof Map ? [...value] : Object.entries(value))
    .filter(([, item]) => item !== undefined)
    .map(([key, item]) => `${JSON.stringify(String(key))}:${stringifyJson(item, depth + 1)}`);
  return `{${members.join(',')}}`;
}
