// One key's tests, as `filters` and `where` both write them.

import { BadValue, under } from '../../record/bad-value.ts';
import { numberInText, type Scalar, type Test, testerOf } from '../../record/condition.ts';
import { FIELDS, type Field } from '../../record/fields.ts';
import { JSON_READERS } from '../../record/json/record.ts';
import type { JsonScanner } from '../../record/json/scanner.ts';
import { readJson } from '../../record/json/values.ts';
import { METRIC } from '../../record/rollout-fields.ts';
import { Pattern } from './pattern.ts';

const COMPARISONS = ['eq', 'ne', 'lt', 'lte', 'gt', 'gte'] as const;

export interface Check {
  readonly op: Test['op'] | 'matches';
  /** The same as data, for lookups and for ruling out tables. Absent if only `passes` can decide. */
  readonly test?: Test;
  /** Set for `matches`. Its search can pause, which `passes` cannot. */
  readonly pattern?: Pattern;
  /** An unset value is undefined. */
  passes(value: unknown): boolean;
}

/** `field` is undefined for a metadata key, which may hold any scalar. */
export function readChecks(scanner: JsonScanner, field: Field | undefined): Check[] {
  if (scanner.takeNull()) return [checkOf({ op: 'is_null', value: true }, field)];
  if (scanner.nextType() !== 'object') return [checkOf({ op: 'eq', value: readScalar(scanner, field) }, field)];
  const checks: Check[] = [];
  scanner.object((op) => {
    try {
      if ((op === 'contains' || op === 'matches') && field && field.kind !== 'text')
        throw new BadValue('works on text only');
      if (op === 'in') checks.push(listCheck(scanner, field));
      else checks.push(op === 'matches' ? patternCheck(scanner.text()) : checkOf(readTest(scanner, op, field), field));
    } catch (error) {
      throw under(`.${op.slice(0, 80)}`, error);
    }
  });
  if (checks.length === 0) throw new BadValue('has no operator; write, for example, {"gte": 3}');
  return checks;
}

function readTest(scanner: JsonScanner, op: string, field: Field | undefined): Test {
  const comparison = COMPARISONS.find((name) => name === op);
  if (comparison) return { op: comparison, value: readScalar(scanner, field) };
  if (op === 'is_null') return { op, value: scanner.boolean() };
  if (op === 'contains') return { op, value: scanner.text().toWellFormed() };
  throw new BadValue(`unknown operator; use ${COMPARISONS.join(', ')}, in, is_null, contains or matches`);
}

/** A null in the list stands for no value. */
function listCheck(scanner: JsonScanner, field: Field | undefined): Check {
  const value: Scalar[] = [];
  let takesUnset = false;
  scanner.array(() => {
    if (scanner.takeNull()) takesUnset = true;
    else value.push(readScalar(scanner, field));
  });
  const listed = checkOf({ op: 'in', value }, field);
  return takesUnset
    ? { op: 'in', passes: (cell) => cell === undefined || cell === null || listed.passes(cell) }
    : listed;
}

function readScalar(scanner: JsonScanner, field: Field | undefined): Scalar {
  const type = scanner.nextType();
  if (type === 'null') throw new BadValue('null is no value; use {"is_null": true}');
  if (type === 'array' || type === 'object') throw new BadValue('expected one value; for several, use {"in": […]}');
  if (field === FIELDS.policy_version && type === 'number') return readJson(scanner) as Scalar;
  if (field === METRIC && type === 'boolean') return Number(scanner.boolean());
  if (field) return JSON_READERS[field.kind](scanner, field) as Scalar;
  const value = readJson(scanner) as Scalar;
  // As metadata is stored.
  if (typeof value === 'number' && !Number.isFinite(value)) return String(value);
  return typeof value === 'string' ? value.toWellFormed() : value;
}

function checkOf(test: Test, field?: Field): Check {
  const { op } = test;
  const isNumber = (value: unknown): boolean => typeof value === 'number' || typeof value === 'bigint';
  if (field === FIELDS.policy_version && [test.value].flat().some(isNumber)) {
    const plain = checkOf(test, undefined);
    return {
      op,
      passes: (text) => plain.passes(versionIn(text as string | undefined)) || (op === 'in' && plain.passes(text)),
    };
  }
  return { op, test, passes: testerOf(test) };
}

/** A long whole number keeps every digit. */
const versionIn = (text: string | undefined): number | bigint | undefined =>
  text && /^-?\d{16,400}$/.test(text) ? BigInt(text) : numberInText(text);

function patternCheck(source: string): Check {
  const pattern = new Pattern(source);
  return { op: 'matches', pattern, passes: (value) => typeof value === 'string' && pattern.test(value) };
}
