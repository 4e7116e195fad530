// How much a JSON text holds, from its punctuation alone. The limits on bytes do not bound what parsing takes: `{},` is
// three bytes of text and sixty of memory.

import { LIMITS } from '../../base/limits.ts';

export interface Outline {
  /** Where the value ends. */
  readonly end: number;
  /** Of every kind, at any depth. */
  readonly values: number;
  /** Lists, objects and keys. Each takes several times the memory of a number. */
  readonly parts: number;
  readonly depth: number;
  /** The most keys in one object. */
  readonly width: number;
}

const [QUOTE, COMMA, COLON, BACKSLASH] = [0x22, 0x2c, 0x3a, 0x5c];
const [OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d];

/** Of the value at `start`, which is not checked. It stops early, once it has counted more than `mostValues`. */
export function outlineOf(bytes: Uint8Array, start = 0, mostValues = Number.POSITIVE_INFINITY): Outline {
  let [at, values, parts, depth, deepest, isFirst] = [start, 1, 0, 0, 0, false];
  let width = 0;
  /** For each depth that a parser would take, how many keys its open object has. */
  const keys = [0];
  for (; at < bytes.length && values <= mostValues; at++) {
    const byte = bytes[at] as number;
    if (byte <= 0x20) continue;
    if (byte === CLOSE_LIST || byte === CLOSE_OBJECT) {
      if (depth-- === 0) break;
      isFirst = false;
      continue;
    }
    if (isFirst) values++;
    isFirst = byte === OPEN_LIST || byte === OPEN_OBJECT;
    if (isFirst) {
      parts++;
      deepest = Math.max(deepest, ++depth);
      if (depth <= LIMITS.nesting) keys[depth] = 0;
    } else if (byte === COLON) {
      parts++;
      if (depth < keys.length) width = Math.max(width, ++(keys[depth] as number));
    } else if (byte === QUOTE) at = closingQuote(bytes, at + 1);
    else if (byte === COMMA) {
      if (depth === 0) break;
      values++;
    }
  }
  return { end: Math.min(at, bytes.length), values, parts, depth: deepest, width };
}

function closingQuote(bytes: Uint8Array, from: number): number {
  let at = from;
  while (at < bytes.length && bytes[at] !== QUOTE) at += bytes[at] === BACKSLASH ? 2 : 1;
  return at;
}
