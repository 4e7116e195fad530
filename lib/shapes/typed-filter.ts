// Filters as people type them, on the command line and in the viewer: tests such as step>=3, or the API's JSON.

import { invalid, messageOf } from '../base/errors.ts';
import { FIELDS, isFieldName } from '../record/fields.ts';
import { isRolloutColumn } from '../record/rollout-fields.ts';
import type { Where } from './reads.ts';

/** `~~` would read better than `*~`, but is `~` before a text such as `~/.ssh`. */
const SIGNS: Readonly<Record<string, string>> = {
  '=': 'eq',
  '!=': 'ne',
  '>=': 'gte',
  '<=': 'lte',
  '>': 'gt',
  '<': 'lt',
  '~': 'contains',
  '*~': 'matches',
};
const SIGN = String.raw`!=|>=|<=|\*~|[=<>~]`;
const VALUE = String.raw`"(?:[^"\\]|\\.)*"|'[^']*'|[^\s"'][^\s"]*`;
/** Finds the name, the sign and the value of each test in a line. */
export const TEST_IN_LINE = new RegExp(String.raw`\s*([^\s=!<>~]+?)\s*(${SIGN})\s*(${VALUE})\s*`, 'gy');
const LONE_TEST = new RegExp(`^([^=!<>~]+?)(${SIGN})(.*)$`, 's');
/** Starts a test that one of the rollout's records must pass. */
const ANY = /^any\./;

/** The caller's reader of JSON, since Node and a browser keep a long integer's digits in different ways. */
type ReadJson = (text: string) => unknown;
type Test = [name: string, test: unknown];

export const isJson = (text: string): boolean => text.trimStart().startsWith('{');

/** A flag holds one test. The shell has taken off its quotes, so all after the sign is the value, which may be empty. */
export function testsInFlag(text: string, readJson: ReadJson): Test[] {
  if (isJson(text)) return Object.entries(parsed(text, readJson) as object);
  const [, name, sign = '', value = ''] = LONE_TEST.exec(text) ?? [];
  if (!name) throw invalid('Write field=value, step>=3, or JSON such as {"step":{"in":[1,5]}}.');
  if (name !== name.trim() || (/^\s/.test(value) && !sign.endsWith('~')))
    throw invalid('Write no space around the sign, or give JSON to mean exactly this.');
  return [bareTest(name, sign, value, readJson)];
}

/** A line has spaces between its tests, and may have quotes around a value, as in `step>=3 text~"no such file"`. */
export function testsInLine(text: string, readJson: ReadJson): Test[] {
  if (isJson(text)) return testsInFlag(text, readJson);
  const rest = text.replace(TEST_IN_LINE, '').trim();
  if (rest) throw invalid(`The filter is unclear at “${rest}”. Write tests such as step>=3 reward<1 text~"a b".`);
  return Array.from(text.matchAll(TEST_IN_LINE), ([, name = '', sign = '', value = '']): Test => {
    if (!/^["']/.test(value)) return bareTest(name, sign, value, readJson);
    const cure = ' Between single quotes, a backslash is only a backslash.';
    return [name, { [SIGNS[sign] as string]: value[0] === "'" ? value.slice(1, -1) : parsed(value, readJson, cure) }];
  });
}

function bareTest(name: string, sign: string, value: string, readJson: ReadJson): Test {
  if (!sign.endsWith('~') && /^[=~<>]/.test(value))
    throw invalid(`“${name}${sign}${value}” has no sign that a filter knows. They are ${Object.keys(SIGNS).join(' ')}`);
  if (value === 'null' && (sign === '=' || sign === '!=')) return [name, { is_null: sign === '=' }];
  return [name, { [SIGNS[sign] as string]: takesText(name.replace(ANY, ''), sign) ? value : literal(value, readJson) }];
}

/** Whether a value after this name and sign is text, even if it looks like a number. */
function takesText(name: string, sign: string): boolean {
  if (sign.endsWith('~')) return true;
  // As text, version 10 would come before version 9.
  if (name === 'policy_version') return !/^[<>]/.test(sign);
  return name === 'text' || name === 'notes' || (isFieldName(name) && FIELDS[name].kind === 'text');
}

/** NaN and the infinities stay text, which is how the API spells them. */
function literal(value: string, readJson: ReadJson): unknown {
  if (/^(true|false|-?(0|[1-9]\d*))$/.test(value)) return readJson(value);
  return /^-?(\.\d+|(0|[1-9]\d*)(\.\d*)?)(e[+-]?\d+)?$/i.test(value) ? Number(value) : value;
}

function parsed(text: string, readJson: ReadJson, cure = ''): unknown {
  try {
    return readJson(text);
  } catch (error) {
    throw invalid(`The filter is not valid JSON: ${messageOf(error).replace(/^not valid JSON: /, '')}.${cure}`);
  }
}

/** A rollout has no such column, so the test can only be meant for its records. */
const isOfRecords = (name: string): boolean =>
  name === 'text' || name === 'notes' || (isFieldName(name) && !isRolloutColumn(name) && name !== 'metadata');

/** `where` with one more test. */
export function withTest(where: Where, [name, test]: Test): Where {
  if (name === 'any' && test instanceof Object)
    return Object.entries(test).reduce((all, [field, one]) => withTest(all, [`any.${field}`, one]), where);
  if (!ANY.test(name) && !isOfRecords(name)) return joined(where, [name, test]);
  return { ...where, any: joined(where.any ?? {}, [name.replace(ANY, ''), test]) };
}

/** The API takes each kind of test once for a field, so a second one would replace the first unseen. */
export function joined<Tests extends object>(tests: Tests, [name, test]: Test): Tests {
  if (!Object.hasOwn(tests, name)) return { ...tests, [name]: test };
  const [earlier, later] = [operatorsOf(Reflect.get(tests, name)), operatorsOf(test)];
  if (Object.entries(earlier).some(([kind, value]) => kind in later && Reflect.get(later, kind) !== value))
    throw invalid(
      `“${name}” is tested twice in the same way. Keep one test, or list values as {"${name}":{"in":[…]}}.`,
    );
  return { ...tests, [name]: { ...earlier, ...later } };
}

/** A test in its long form. */
export function operatorsOf(test: unknown): object {
  if (test === undefined) return {};
  return test === null ? { is_null: true } : typeof test === 'object' ? test : { eq: test };
}
