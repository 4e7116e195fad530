import type { Column } from './fields.ts';
import { substringTest } from './substring.ts';

export type Scalar = string | number | bigint | boolean;

export type Test<T = Scalar> =
  | { readonly op: 'eq' | 'ne' | 'lt' | 'lte' | 'gt' | 'gte'; readonly value: T }
  | { readonly op: 'in'; readonly value: readonly T[] }
  | { readonly op: 'is_null'; readonly value: boolean }
  | { readonly op: 'contains'; readonly value: string };

/** A test on one scalar column. */
export type Condition = Test & { readonly column: Column };

/** An unset value passes `ne` and `is_null` only. NaN equals NaN, and is neither above nor below anything. */
export function testerOf(test: Test): (value: unknown) => boolean {
  switch (test.op) {
    case 'is_null':
      return (value) => (value === undefined || value === null) === test.value;
    case 'contains': {
      const isIn = substringTest(test.value);
      return (value) => typeof value === 'string' && isIn(value);
    }
    case 'in': {
      const listed = new Set(test.value.map(inOneForm));
      return (value) => listed.has(inOneForm(value));
    }
    case 'eq':
      return (value) => isEqual(value, test.value);
    case 'ne':
      return (value) => !isEqual(value, test.value);
    case 'lt':
      return (value) => compare(value, test.value) < 0;
    case 'lte':
      return (value) => compare(value, test.value) <= 0;
    case 'gt':
      return (value) => compare(value, test.value) > 0;
    case 'gte':
      return (value) => compare(value, test.value) >= 0;
  }
}

/** Equal numbers are one member of a set, whether they came as a number or as a bigint. */
function inOneForm(value: unknown): unknown {
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  return Number.isInteger(value) && !Number.isSafeInteger(value) ? BigInt(value as number) : value;
}

/** The number that text such as a `policy_version` spells, if it is a plain decimal. */
export const numberInText = (text: string | undefined): number | undefined =>
  text !== undefined && text.charCodeAt(0) <= 0x39 && /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i.test(text)
    ? Number(text)
    : undefined;

/** By code point. JavaScript's own order differs past U+FFFF. */
export function compareText(a: string, b: string): number {
  let at = 0;
  while (at < a.length && a.charCodeAt(at) === b.charCodeAt(at)) at++;
  return (a.codePointAt(at) ?? -1) - (b.codePointAt(at) ?? -1);
}

const isEqual = (a: unknown, b: Scalar): boolean => Object.is(a, b) || compare(a, b) === 0;
const isNumeric = (value: unknown): value is number | bigint => typeof value === 'number' || typeof value === 'bigint';

/** NaN when the two have no order. */
function compare(a: unknown, b: Scalar): number {
  if (typeof a === 'string' && typeof b === 'string') return compareText(a, b);
  if (typeof a === 'boolean' && typeof b === 'boolean') return Number(a) - Number(b);
  if (!isNumeric(a) || !isNumeric(b)) return Number.NaN;
  return a < b ? -1 : a > b ? 1 : a <= b ? 0 : Number.NaN;
}
