import { quote } from '../../base/errors.ts';
import { BadValue, under } from '../bad-value.ts';
import type { FloatList } from '../fields.ts';
import { allValid, HoledFloats, markNull } from '../holed-floats.ts';
import { NON_FINITE, POWERS_OF_TEN, toFloat, toInteger } from '../numbers.ts';
import type { JsonScanner } from './scanner.ts';

// Tokens and logprobs are most of every body, so plain decimals go from bytes to typed arrays with no string between.
// Whatever the quick path declines, the careful one reads or refuses.

export function readFloat(scanner: JsonScanner, bits: 32 | 64): number {
  if (scanner.nextType() !== 'text') return toFloat(scanner.literal(), bits);
  const text = scanner.text();
  const value = NON_FINITE.get(text);
  if (value === undefined) {
    const cure = Number.isNaN(Number.parseFloat(text)) ? 'send null for no value' : 'remove the quotes';
    throw new BadValue(`expected a number, found the text ${quote(text)}; ${cure}`);
  }
  return value;
}

export function readInt32List(scanner: JsonScanner): Int32Array {
  const list = new Int32Array(countItems(scanner));
  eachItem(scanner, (index) => {
    list[index] = quickInteger(scanner, 2 ** 31) ?? Number(toInteger(scanner.literal(), 32));
  });
  return list;
}

export function readInt8List(scanner: JsonScanner): Int8Array {
  const list = new Int8Array(countItems(scanner));
  eachItem(scanner, (index) => {
    list[index] =
      quickInteger(scanner, 2 ** 7) ??
      Number(scanner.nextType() === 'boolean' ? scanner.boolean() : toInteger(scanner.literal(), 8));
  });
  return list;
}

export function readFloat32List(scanner: JsonScanner): FloatList {
  const list = new Float32Array(countItems(scanner));
  let validity: Uint8Array | undefined;
  eachItem(scanner, (index) => {
    const quick = quickFloat32(scanner);
    if (quick !== undefined) list[index] = quick;
    else if (scanner.takeNull()) {
      validity ??= allValid(list.length);
      markNull(validity, index);
    } else list[index] = readFloat(scanner, 32);
  });
  return validity ? new HoledFloats(list, validity) : list;
}

export function eachItem(scanner: JsonScanner, readItem: (index: number) => void): void {
  scanner.array((index) => {
    try {
      readItem(index);
    } catch (error) {
      throw under(`[${index}]`, error);
    }
  });
}

/** Exact for any list that goes on to parse: its items hold no comma or bracket. */
function countItems(scanner: JsonScanner): number {
  scanner.require('array');
  const { bytes } = scanner;
  const end = bytes.indexOf(0x5d, scanner.at);
  let [commas, isEmpty] = [0, true];
  for (let at = scanner.at + 1; at < end; at++) {
    const byte = bytes[at] as number;
    if (byte === 0x2c) commas++;
    else if (byte > 0x20) isEmpty = false;
  }
  return isEmpty ? 0 : commas + 1;
}

const endsItem = (byte: number): boolean => byte === 0x2c || byte === 0x5d || byte === 0x20 || byte === 0x0a;

function quickInteger(scanner: JsonScanner, bound: number): number | undefined {
  const { bytes } = scanner;
  const isNegative = scanner.peek() === 0x2d;
  const start = scanner.at + (isNegative ? 1 : 0);
  let at = start;
  let value = 0;
  let byte = bytes[at] ?? 0;
  for (; byte >= 0x30 && byte <= 0x39; byte = bytes[++at] ?? 0) value = value * 10 + (byte - 0x30);
  if (at === start || value >= bound || (bytes[start] === 0x30 && at > start + 1)) return undefined;
  if (byte === 0x2e && bytes[at + 1] === 0x30) at += 2;
  if (!endsItem(bytes[at] ?? 0)) return undefined;
  scanner.at = at;
  return isNegative ? -value : value;
}

function quickFloat32(scanner: JsonScanner): number | undefined {
  const { bytes } = scanner;
  const isNegative = scanner.peek() === 0x2d;
  const start = scanner.at + (isNegative ? 1 : 0);
  let at = start;
  let digits = 0;
  let byte = bytes[at] ?? 0;
  for (; byte >= 0x30 && byte <= 0x39; byte = bytes[++at] ?? 0) digits = digits * 10 + (byte - 0x30);
  if (at === start || at > start + 9 || (bytes[start] === 0x30 && at > start + 1)) return undefined;
  let decimals = 0;
  if (byte === 0x2e) {
    for (byte = bytes[++at] ?? 0; byte >= 0x30 && byte <= 0x39; byte = bytes[++at] ?? 0, decimals++) {
      digits = digits * 10 + (byte - 0x30);
    }
    if (decimals === 0) return undefined;
  }
  const scale = POWERS_OF_TEN[decimals];
  if (scale === undefined || !endsItem(byte)) return undefined;
  // The sum above is off by a few float64 steps at most. That matters only right between two float32 values.
  const value = Math.fround((digits / scale) * (1 + 1e-14));
  if (value !== Math.fround((digits / scale) * (1 - 1e-14))) return undefined;
  scanner.at = at;
  return isNegative ? -value : value;
}
