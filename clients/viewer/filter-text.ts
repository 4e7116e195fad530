// The text of the filter box, which is a `where`.

import { isFieldName } from '../../lib/record/fields.ts';
import { isRolloutColumn } from '../../lib/record/rollout-fields.ts';
import type { Where } from '../../lib/shapes/reads.ts';
import { ANY_SIGN, SIGNS, takesText } from '../../lib/shapes/signs.ts';

const VALUE = String.raw`"(?:[^"\\]|\\.)*"|'[^']*'|[^\s"'][^\s"]*`;
const TEST = new RegExp(String.raw`\s*([^\s=!<>~]+?)\s*(==|${ANY_SIGN})\s*(${VALUE})\s*`, 'gy');
/** Starts a test that one of the rollout's records must pass. */
const ANY = 'any.';

const isJson = (text: string): boolean => text.trimStart().startsWith('{');

/** A rollout has no such column, so the test can only be meant for its records. */
const isOfRecords = (name: string): boolean =>
  name === 'text' || name === 'notes' || (isFieldName(name) && !isRolloutColumn(name) && name !== 'metadata');

/** Reads tests such as `step>=3 reward<1 text~"no such file"`, or the API's own JSON. */
export function parseWhere(text = ''): Where {
  const tests = isJson(text) ? Object.entries(parseJson(text) as object) : testsIn(text);
  return tests.reduce((where, [name, test]) => withTest(where, name, test), {});
}

function testsIn(text: string): [name: string, test: object][] {
  const matches = [...text.matchAll(TEST)];
  const rest = text.slice(matches.map(([whole]) => whole).join('').length).trim();
  if (rest) throw new Error(`The filter is unclear at “${rest}”. Write tests such as step>=3 reward<1 text~"a b".`);
  return matches.map(([whole, name = '', sign = '', value = '']) => {
    if (!sign.endsWith('~') && /^[=~<>]/.test(value))
      throw new Error(`“${whole.trim()}” has no sign that a filter knows. They are ${Object.keys(SIGNS).join(' ')}`);
    return [name, testOf(name.replace(/^any\./, ''), sign === '==' ? '=' : sign, value)];
  });
}

function testOf(name: string, sign: string, value: string): object {
  if (value === 'null' && (sign === '=' || sign === '!=')) return { is_null: sign === '=' };
  return { [SIGNS[sign] as string]: operandOf(value, takesText(name, sign)) };
}

function operandOf(value: string, isText: boolean): unknown {
  if (value.startsWith("'")) return value.slice(1, -1);
  if (value.startsWith('"')) return parseJson(value, ' Between single quotes, a backslash is only a backslash.');
  if (isText) return value;
  if (/^-?(\.\d+|(0|[1-9]\d*)\.?\d*)(e[+-]?\d+)?$/.test(value) && !/^-?0\d/.test(value)) return Number(value);
  return value === 'true' || value === 'false' ? value === 'true' : value;
}

function parseJson(text: string, cure = ''): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`The filter is not valid JSON: ${(error as Error).message}.${cure}`);
  }
}

/** `where` with one more test. */
export function withTest(where: Where, name: string, test: unknown): Where {
  if (name === 'any' && test instanceof Object)
    return Object.entries(test).reduce((all, [field, one]) => withTest(all, ANY + field, one), where);
  if (!name.startsWith(ANY) && !isOfRecords(name)) return joined(where, name, test);
  return { ...where, any: joined(where.any ?? {}, name.replace(/^any\./, ''), test) };
}

/** The API takes each kind of test once for a field, so a second one would replace the first unseen. */
function joined<Tests extends object>(tests: Tests, name: string, test: unknown): Tests {
  if (!Object.hasOwn(tests, name)) return { ...tests, [name]: test };
  const [earlier, later] = [operatorsOf(Reflect.get(tests, name)), operatorsOf(test)];
  if (Object.entries(earlier).some(([kind, value]) => kind in later && Reflect.get(later, kind) !== value)) {
    throw new Error(
      `“${name}” is tested twice in the same way. Keep one test, or list values as {"${name}":{"in":[…]}}.`,
    );
  }
  return { ...tests, [name]: { ...earlier, ...later } };
}

/** A test in its long form. */
export function operatorsOf(test: unknown): object {
  if (test === undefined) return {};
  return test === null ? { is_null: true } : typeof test === 'object' ? test : { eq: test };
}

/** The text of a test that a field has this value, or is unset. */
export function equalityText(name: string, value: string | number | null): string {
  const isBare = typeof value !== 'string' || (/^[\w./-]+$/.test(value) && value !== 'null');
  return `${name}=${isBare ? value : JSON.stringify(value)}`;
}

/** A filter's text, narrowed to one value of a column. */
export function narrowed(text: string | undefined, name: string, value: string | number | null): string {
  if (isJson(text ?? '')) return JSON.stringify({ ...parseWhere(text), [name]: value === null ? null : { eq: value } });
  const others = [...(text ?? '').matchAll(TEST)].filter(([, tested]) => tested !== name);
  return [...others.map(([whole]) => whole.trim()), equalityText(name, value)].join(' ');
}

/** The one step that a filter's text asks for, if it does, and the rest of the text. */
export function takeStep(text: string): { step?: string; rest: string } {
  const found = [...text.matchAll(TEST)].filter(
    ([, name, sign = '', value = '']) => name === 'step' && /^=+$/.test(sign) && /^(-?\d+|null)$/.test(value),
  );
  const [test] = found;
  if (!test || found.length > 1) return { rest: text };
  const rest = `${text.slice(0, test.index).trim()} ${text.slice(test.index + test[0].length)}`.trim();
  return { step: test[3] === 'null' ? 'none' : test[3], rest };
}
