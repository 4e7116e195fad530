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
const QUOTED = String.raw`"(?:[^"\\]|\\.)*"|'[^']*'`;
const VALUE = String.raw`${QUOTED}|[^\s"'][^\s"]*`;
/** Users name metrics and keys of metadata. Such a name may have spaces, and between quotes also signs. */
const NAME = String.raw`[\w.]*(?:${QUOTED})|(?:any\.)?(?:metrics|metadata)\.[^=!<>~]+?|[^\s=!<>~]+?`;
/** Finds the name, the sign and the value of each test in a line. */
export const TEST_IN_LINE = new RegExp(String.raw`\s*(${NAME})\s*(${SIGN})\s*(${VALUE})\s*`, 'gy');
const LONE_TEST = new RegExp(String.raw`^([\w.]*(?:${QUOTED})|[^=!<>~]+?)(${SIGN})(.*)$`, 's');
const QUOTED_NAME = new RegExp(String.raw`^([\w.]*)(${QUOTED})$`);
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
  return [bareTest(plainName(name, readJson), sign, value, readJson)];
}

/** A line has spaces between its tests, and may have quotes around a value, as in `step>=3 text~"no such file"`. */
export function testsInLine(text: string, readJson: ReadJson): Test[] {
  if (isJson(text)) return testsInFlag(text, readJson);
  const rest = text.replace(TEST_IN_LINE, '').trim();
  if (rest) throw invalid(`The filter is unclear at “${rest}”. Write tests such as step>=3 reward<1 text~"a b".`);
  return Array.from(text.matchAll(TEST_IN_LINE), ([, typed = '', sign = '', value = '']): Test => {
    const name = plainName(typed, readJson);
    if (!/^["']/.test(value)) return bareTest(name, sign, value, readJson);
    return [name, { [SIGNS[sign] as string]: unquoted(value, readJson) }];
  });
}

function plainName(typed: string, readJson: ReadJson): string {
  const [, start, quoted] = QUOTED_NAME.exec(typed) ?? [];
  return quoted ? start + unquoted(quoted, readJson) : typed;
}

function unquoted(text: string, readJson: ReadJson): string {
  const cure = ' Between single quotes, a backslash is only a backslash.';
  return text[0] === "'" ? text.slice(1, -1) : (parsed(text, readJson, cure) as string);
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

/** An object holds each kind of test once for a field, so a second one goes under `and`. */
export function joined<Tests extends { readonly and?: readonly object[] }>(tests: Tests, [name, test]: Test): Tests {
  if (!Object.hasOwn(tests, name)) return { ...tests, [name]: test };
  const beside = (more: unknown): Tests => ({ ...tests, and: [tests.and ?? [], more].flat() });
  if (name === 'and') return beside(test);
  const [earlier, later] = [operatorsOf(Reflect.get(tests, name)), operatorsOf(test)];
  const twice = Object.entries(earlier).filter(([kind, value]) => kind in later && Reflect.get(later, kind) !== value);
  if (twice.some(([kind]) => kind === 'eq'))
    throw invalid(`“${name}” cannot equal two values. For either of them, write {"${name}":{"in":[…]}}.`);
  return twice.length > 0 ? beside({ [name]: test }) : { ...tests, [name]: { ...earlier, ...later } };
}

/** A test in its long form. */
export function operatorsOf(test: unknown): object {
  if (test === undefined) return {};
  return test === null ? { is_null: true } : typeof test === 'object' ? test : { eq: test };
}
