import { quote } from '../../base/errors.ts';
import { BadValue, naming, under } from '../../record/bad-value.ts';
import type { Condition } from '../../record/condition.ts';
import {
  type Column,
  FIELDS,
  type Field,
  isFieldName,
  type Kind,
  type Row,
  TEXT,
  unknownField,
} from '../../record/fields.ts';
import { findMember } from '../../record/json/member.ts';
import { JsonScanner } from '../../record/json/scanner.ts';
import { type Json, readJson } from '../../record/json/values.ts';
import { isMetricColumn, isRolloutColumn, METRIC, METRIC_PREFIX } from '../../record/rollout-fields.ts';
import { SHOWN_COLUMNS, shownTexts } from './shown-text.ts';
import { type Check, readChecks } from './tests.ts';

/** A test that runs here, on a row that has these columns. */
export interface RowTest {
  readonly key: string;
  readonly check: Check;
  readonly columns: readonly Column[];
  /** The row passes if one of these does. */
  valuesOf(row: Row): Iterable<unknown>;
}

/** Picks records. All its tests must hold: `where` has those that are plain data, and `local` the rest. */
export interface Filter {
  readonly where: readonly Condition[];
  readonly local: readonly RowTest[];
}

export const NO_FILTER: Filter = { where: [], local: [] };
export const METADATA_PREFIX = 'metadata.';

const SCALAR_KINDS: readonly Kind[] = ['text', 'int32', 'int64', 'position', 'float64', 'boolean', 'time'];
const MAX_TESTS = 100;

export const isEmpty = ({ where, local }: Filter): boolean => where.length + local.length === 0;

export const parseFilter = (json: string | undefined): Filter => filterOf(parseTests('filters', json, readRowTests));

export function filterOf(tests: readonly RowTest[]): Filter {
  const isPlain = ({ key, check }: RowTest): boolean => isFieldName(key) && check.test !== undefined;
  return {
    where: tests.filter(isPlain).map(({ key, check }) => ({ ...check.test, column: key }) as Condition),
    local: tests.filter((test) => !isPlain(test)),
  };
}

type KeyReader<T> = (scanner: JsonScanner, key: string) => T[];

export function parseTests<T>(parameter: string, json: string | undefined, readKey: KeyReader<T>): T[] {
  if (!json) return [];
  const scanner = new JsonScanner(Buffer.from(json));
  return naming(parameter, () => {
    const tests = readKeys(scanner, readKey);
    scanner.finish();
    return tests;
  });
}

/** `and` lists further objects of tests, since one object cannot have a key or an operator twice. */
export function readKeys<T>(scanner: JsonScanner, readKey: KeyReader<T>, depth = 0): T[] {
  scanner.checkDepth(depth);
  const tests: T[] = [];
  const add = (more: T[]): void => {
    tests.push(...more);
    if (tests.length > MAX_TESTS) throw new BadValue(`more than ${MAX_TESTS} tests; use "in"`);
  };
  scanner.object((key) => {
    if (key === 'and') underKey(key, () => scanner.array(() => add(readKeys(scanner, readKey, depth + 1))));
    else add(readKey(scanner, key));
  });
  return tests;
}

/** Runs `read` on a key's value, and names the key in what it throws. */
export function underKey<T>(key: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw under(`.${key.slice(0, 80)}`, error);
  }
}

export function readRowTests(scanner: JsonScanner, key: string): RowTest[] {
  const read = (
    field: Field | undefined,
    columns: readonly Column[],
    valuesOf: RowTest['valuesOf'],
    only?: Check['op'][],
    cure = '',
  ): RowTest[] =>
    underKey(key, () => {
      const checks = readChecks(scanner, field);
      if (only && checks.some(({ op }) => !only.includes(op)))
        throw new BadValue(`takes only ${only.slice(0, -1).join(', ')} and ${only.at(-1)}; ${cure}`);
      return checks.map((check) => ({ key, check, columns, valuesOf }));
    });

  if (key === 'text' || key === 'notes') {
    const textsOf = (row: Row): Iterable<string> => (row.is_turn === (key === 'text') ? shownTexts(row) : []);
    const cure = 'to compare a value, filter on "content"';
    return read(TEXT, [...SHOWN_COLUMNS, 'is_turn'], textsOf, ['contains', 'matches'], cure);
  }
  if (key.startsWith(METADATA_PREFIX)) {
    const path = key.slice(METADATA_PREFIX.length);
    return read(undefined, ['metadata'], (row) => [metadataValue(row, path)]);
  }
  if (isMetricColumn(key)) {
    const name = key.slice(METRIC_PREFIX.length);
    return read(METRIC, ['metrics'], (row) => [row.metrics?.get(name)]);
  }
  const column = scalarColumn(key);
  const ofColumn = (row: Row): unknown[] => [row[column]];
  return column === 'metadata'
    ? read(
        TEXT,
        [column],
        ofColumn,
        ['matches', 'contains', 'is_null'],
        'to compare a value, filter on "metadata.<key>"',
      )
    : read(FIELDS[column], [column], ofColumn);
}

/** A test tells a list or an object only from a scalar and from no value, so neither is built. */
function metadataValue({ metadata }: Row, key: string): Json | undefined {
  const member = metadata === undefined ? undefined : findMember(metadata, key);
  return member && (['array', 'object'].includes(member.nextType()) ? {} : readJson(member));
}

function scalarColumn(name: string): Exclude<keyof typeof FIELDS, 'binary_payload'> {
  if (!isFieldName(name) && (name === 'any' || isRolloutColumn(name)))
    throw new BadValue(
      `${quote(name)} is about a whole rollout, and this filter tests one record; put it straight under where`,
    );
  if (!isFieldName(name)) throw new BadValue(unknownField(name, 'filter on "metadata.<key>"'));
  if (name === 'metadata' || (name !== 'binary_payload' && SCALAR_KINDS.includes(FIELDS[name].kind))) return name;
  const cure = name === 'metrics' ? 'filter on "metrics.<name>"' : 'filter on a scalar field, or on "metadata.<key>"';
  throw new BadValue(`${quote(name)} holds no single value; ${cure}`);
}
