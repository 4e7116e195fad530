import { isUtf8 } from 'node:buffer';
import { quote } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { BadValue } from '../bad-value.ts';
import { AddCounts } from '../check.ts';

export type JsonType = 'object' | 'array' | 'text' | 'number' | 'boolean' | 'null';

const code = (character: string): number => character.charCodeAt(0);
const [QUOTE, BACKSLASH, MINUS, ZERO, NINE] = [0x22, 0x5c, 0x2d, 0x30, 0x39];
const END = -1;
const isDigit = (byte = END): boolean => byte >= ZERO && byte <= NINE;
const NUMBER = /^(?:-?(?:(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|Infinity)|NaN)$/;
const IN_WORD = Uint8Array.from({ length: 256 }, (_, byte) => Number(/[\w.+-]/.test(String.fromCharCode(byte))));
const ARTICLES = { object: 'an object', array: 'a list', text: 'text', number: 'a number', boolean: 'a boolean' };

/**
 * Reads JSON as Python writes it, one value at a time, straight from bytes. `JSON.parse` and the lossless parsers will
 * not do: bare NaN must parse, numbers must keep their digits, and a hostile body must fail before it becomes objects.
 */
export class JsonScanner {
  readonly bytes: Buffer;
  at = 0;
  /** Of the add whose records it reads. */
  readonly counts: AddCounts;

  constructor(bytes: Uint8Array, counts = new AddCounts()) {
    this.counts = counts;
    this.bytes = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  }

  /** The next byte that is not white space, without taking it. */
  peek(): number {
    const { bytes } = this;
    let at = this.at;
    let byte = END;
    for (; at < bytes.length; at++) {
      byte = bytes[at] as number;
      if (byte !== 0x20 && byte !== 0x0a && byte !== 0x0d && byte !== 0x09) break;
    }
    this.at = at;
    return at < bytes.length ? byte : END;
  }

  atEnd(): boolean {
    return this.peek() === END;
  }

  nextType(): JsonType {
    const byte = this.peek();
    if (byte === QUOTE) return 'text';
    if ((byte >= ZERO && byte <= NINE) || byte === MINUS || byte === code('N') || byte === code('I')) return 'number';
    if (byte === code('{')) return 'object';
    if (byte === code('[')) return 'array';
    if (byte === code('t') || byte === code('f')) return 'boolean';
    if (byte === code('n')) return 'null';
    throw this.notJson('a value');
  }

  take(character: string): boolean {
    if (this.peek() !== code(character)) return false;
    this.at++;
    return true;
  }

  startsWith(ascii: string): boolean {
    return this.peek() !== END && this.bytes.toString('latin1', this.at, this.at + ascii.length) === ascii;
  }

  takeNull(): boolean {
    if (this.peek() !== code('n')) return false;
    const { bytes, at } = this;
    const isNull = bytes[at + 1] === code('u') && bytes[at + 2] === code('l') && bytes[at + 3] === code('l');
    if (!isNull || IN_WORD[bytes[at + 4] ?? 0]) throw this.notJson('a value');
    this.at += 4;
    return true;
  }

  takeByteOrderMark(): void {
    if (this.peek() === 0xef && this.bytes[this.at + 1] === 0xbb && this.bytes[this.at + 2] === 0xbf) this.at += 3;
  }

  boolean(): boolean {
    this.require('boolean', 'true or false');
    return this.word(/^(?:true|false)$/) === 'true';
  }

  /** A number as it was written. */
  literal(): string {
    this.require('number');
    return this.word(NUMBER);
  }

  /** May hold lone surrogates, from escapes. */
  text(): string {
    this.require('text');
    const { bytes } = this;
    const start = this.at;
    let [escaped, allBits, at] = [false, 0, start + 1];
    for (let byte = bytes[at] ?? END; byte !== QUOTE; byte = bytes[++at] ?? END) {
      if (byte === BACKSLASH) [escaped, at] = [true, at + 1];
      else if (byte < 0x20) {
        this.at = at;
        throw this.notJson('a closing quote or an escape');
      }
      allBits |= byte;
    }
    if (allBits > 0x7f && !isUtf8(bytes.subarray(start, at))) throw new BadValue('not valid UTF-8; save it as UTF-8');
    this.at = at + 1;
    if (!escaped) return bytes.toString('utf8', start + 1, at);
    try {
      return JSON.parse(bytes.toString('utf8', start, at + 1));
    } catch {
      throw new BadValue('not valid JSON: the text has a bad backslash escape');
    }
  }

  /** Where the next value ends, if it is unescaped ASCII text or a plain decimal, and otherwise where it starts. */
  endOfPlainValue(): number {
    const { bytes } = this;
    const first = this.peek();
    let at = this.at + (first === QUOTE || first === MINUS ? 1 : 0);
    if (first === QUOTE) {
      for (let byte = bytes[at] ?? END; byte >= 0x20 && byte < 0x7f && byte !== BACKSLASH; byte = bytes[++at] ?? END) {
        if (byte === QUOTE) return at + 1;
      }
      return this.at;
    }
    if (!isDigit(bytes[at])) return this.at;
    if (bytes[at++] !== ZERO) while (isDigit(bytes[at])) at++;
    if (bytes[at] === 0x2e && isDigit(bytes[at + 1])) for (at++; isDigit(bytes[at]); ) at++;
    return IN_WORD[bytes[at] ?? 0] ? this.at : at;
  }

  /** Calls `readItem`, which must take one value, for each item. */
  array(readItem: (index: number) => void): void {
    this.require('array');
    this.at++;
    if (this.take(']')) return;
    let index = 0;
    do readItem(index++);
    while (this.take(','));
    if (!this.take(']')) throw this.notJson('"," or "]"');
  }

  /** Calls `readValue`, which must take one value, for each key. */
  object(readValue: (key: string) => void): void {
    this.require('object');
    this.at++;
    if (this.take('}')) return;
    do {
      if (this.peek() !== QUOTE) throw this.notJson('a key in double quotes');
      const key = this.text();
      if (!this.take(':')) throw this.notJson('":"');
      readValue(key);
    } while (this.take(','));
    if (!this.take('}')) throw this.notJson('"," or "}"');
  }

  checkDepth(depth: number): void {
    if (depth > LIMITS.nesting) throw new BadValue(`nested more than ${LIMITS.nesting} deep; flatten it`);
  }

  finish(): void {
    if (!this.atEnd()) throw this.notJson('the end');
  }

  require(type: Exclude<JsonType, 'null'>, wanted: string = ARTICLES[type]): void {
    const found = this.nextType();
    if (found !== type) throw new BadValue(`expected ${wanted}, found ${found === 'null' ? found : ARTICLES[found]}`);
  }

  line(): number {
    let line = 1;
    for (let at = 0; at < this.at; at++) if (this.bytes[at] === 0x0a) line++;
    return line;
  }

  private word(pattern: RegExp): string {
    let end = this.at;
    while (IN_WORD[this.bytes[end] ?? 0]) end++;
    const word = this.bytes.toString('latin1', this.at, end);
    if (!pattern.test(word)) throw this.notJson('a value');
    this.at = end;
    return word;
  }

  private notJson(wanted: string): BadValue {
    const found = this.at < this.bytes.length ? quote(this.bytes.toString('utf8', this.at, this.at + 16)) : 'the end';
    return new BadValue(`not valid JSON: expected ${wanted} at byte ${this.at}, found ${found}`);
  }
}
