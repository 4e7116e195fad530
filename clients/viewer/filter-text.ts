// The text of the filter box, and the changes that links make to it.

import type { Where } from '../../lib/shapes/reads.ts';
import { isJson, TEST_IN_LINE, testsInLine, withTest } from '../../lib/shapes/typed-filter.ts';
import { parseJson } from './request.ts';

export const parseWhere = (text = ''): Where => testsInLine(text, parseJson).reduce(withTest, {});

/** The text with its tests of a column replaced by one: that it has this value, or is unset. Undefined is any value. */
export function narrowed(text: string | undefined, name: string, value?: string | number | null): string | undefined {
  if (value === undefined) return text;
  if (isJson(text ?? '')) return JSON.stringify({ ...parseWhere(text), [name]: value === null ? null : { eq: value } });
  const others = [...(text ?? '').matchAll(TEST_IN_LINE)].filter(([, tested]) => tested !== name);
  const isBare = typeof value !== 'string' || (/^[\w./-]+$/.test(value) && value !== 'null');
  return [...others.map(([whole]) => whole.trim()), `${name}=${isBare ? value : JSON.stringify(value)}`].join(' ');
}

/** The one step that a filter's text asks for, if it does, and the rest of the text. */
export function takeStep(text: string): { step?: string; rest: string } {
  const [test, second] = [...text.matchAll(TEST_IN_LINE)].filter(
    ([, name, sign, value = '']) => name === 'step' && sign === '=' && /^(-?\d+|null)$/.test(value),
  );
  if (!test || second) return { rest: text };
  const rest = `${text.slice(0, test.index).trim()} ${text.slice(test.index + test[0].length)}`.trim();
  return { step: test[3] === 'null' ? 'none' : test[3], rest };
}
