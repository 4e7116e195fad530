// -f and --where take one test each, such as step>=3, or the API's JSON.

import { type Command, InvalidArgumentError, Option } from 'commander';
import { messageOf } from '../../lib/base/errors.ts';
import { parseJson } from '../../lib/record/json/values.ts';
import { isRolloutColumn } from '../../lib/record/rollout-fields.ts';
import { ANY_SIGN, SIGNS, takesText } from '../../lib/shapes/signs.ts';

type Tests = Record<string, unknown>;

const TEST = new RegExp(`^([^=<>!~]+?)(${ANY_SIGN})(.*)$`, 's');
const LITERAL = /^(true|false|-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?|NaN|-?Infinity)$/;
/** In --where, this starts a test that one of the rollout's records must pass. */
const ANY = 'any.';

const RECORD_TESTS = `pick records: a test such as role=tool or 'text*~REGEX'`;
const ROLLOUT_TESTS = `pick rollouts: a test such as 'reward>=1', any.role=tool or any.notes~cheat`;

export const filtersOption = (): Option => testsOption('-f, --filters <test>', RECORD_TESTS, parseTest);

export const whereOption = (): Option => testsOption('-w, --where <test>', ROLLOUT_TESTS, parseWhere);

/** For a command that deals in whole rollouts, where -f adds its tests to those of --where. */
export function addRolloutTests(command: Command): Command {
  const description = 'as --where, but a field that only records have needs no "any."';
  const filters = new Option('-f, --filters <test>', description).argParser((text) => {
    const tests = ofRollouts(parseEither(text, parseWhere));
    command.setOptionValue('where', allOf(command.getOptionValue('where') ?? {}, tests));
  });
  return command.addOption(whereOption()).addOption(filters);
}

/** Every record has a position and a time of its own, so a test of those finds the rollouts that have changed since. */
const isOfRollout = (name: string): boolean =>
  name === 'any' || (isRolloutColumn(name) && name !== 'position' && name !== 'created_at');

const ofRollouts = (tests: Tests): Tests =>
  Object.entries(tests)
    .map(([name, test]): Tests => (isOfRollout(name) ? { [name]: test } : { any: { [name]: test } }))
    .reduce(allOf, {});

const parseEither = (text: string, parse: (text: string) => Tests): Tests =>
  text.trimStart().startsWith('{') ? parseObject(text) : parse(text);

function testsOption(flags: string, description: string, parse: (text: string) => Tests): Option {
  return new Option(flags, `${description}, or JSON; repeat it to add more`).argParser<Tests | undefined>(
    (text, earlier) => allOf(earlier ?? {}, parseEither(text, parse)),
  );
}

function allOf(earlier: Tests, later: Tests): Tests {
  const all = new Map(Object.entries(earlier));
  for (const [name, tests] of Object.entries(later)) {
    all.set(name, all.has(name) ? bothTests(name, all.get(name), tests) : tests);
  }
  return Object.fromEntries(all);
}

function bothTests(name: string, earlier: unknown, later: unknown): object {
  if (earlier instanceof Object && later instanceof Object) {
    if (name === 'any') return allOf(earlier as Tests, later as Tests);
    if (!Object.keys(later).some((op) => op in earlier)) return { ...earlier, ...later };
  }
  throw new InvalidArgumentError(`${name} is filtered twice; put its tests in one JSON filter.`);
}

function parseObject(text: string): Tests {
  try {
    return parseJson(text) as Tests;
  } catch (error) {
    throw new InvalidArgumentError(`It is ${messageOf(error)}.`);
  }
}

const parseWhere = (text: string): Tests =>
  text.startsWith(ANY) ? { any: parseTest(text.slice(ANY.length)) } : parseTest(text);

/** All after the sign is the value, which may be empty. */
function parseTest(text: string): Tests {
  const [, name, sign = '', value = ''] = TEST.exec(text) ?? [];
  if (!name) throw new InvalidArgumentError('Write field=value, step>=3, or JSON such as {"step":{"in":[1,5]}}.');
  const slip = slipIn(name, sign, value);
  if (slip) throw new InvalidArgumentError(`${slip}; or give JSON to mean exactly this.`);
  if (value === 'null' && (sign === '=' || sign === '!=')) return { [name]: { is_null: sign === '=' } };
  const isLiteral = !takesText(name, sign) && LITERAL.test(value);
  return { [name]: { [SIGNS[sign] as string]: isLiteral ? parseJson(value) : value } };
}

/** What was probably meant, if the test would be read otherwise. */
function slipIn(name: string, sign: string, value: string): string | undefined {
  if (sign === '=' && /^[=~<>]/.test(value)) return `The signs are ${Object.keys(SIGNS).join(' ')}`;
  if (name !== name.trim() || (/^\s/.test(value) && !sign.endsWith('~'))) return 'Write no space around the sign';
  return undefined;
}
