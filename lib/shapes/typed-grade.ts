// Rewards and labels as people type them, on the command line and in the viewer.

import { invalid, quote } from '../base/errors.ts';

const WORDS = new Map(Object.entries({ true: 1, false: 0, null: null }));

/** JSON has no NaN or infinity, which the API takes as text. */
export function numberIn(text: string, what: string): number {
  if (/^(NaN|-?Infinity)$/.test(text)) return text as never;
  if (text.trim() !== '' && Number.isFinite(Number(text))) return Number(text);
  throw invalid(`${what}: ${quote(text)} is no number. Write one such as 0.5.`);
}

/** Reads `style=0.5`. A name alone is 1, and `null` unsets it. */
export function labelIn(label: string): [string, number | null] {
  const [, name = label, given = 'true'] = /^(.*)=(.*)$/s.exec(label) ?? [];
  const [key, value] = [name.trim(), given.trim()];
  if (key === '') throw invalid(`The label ${quote(label.trim())} has no name. Write it as hacked, or as style=0.5.`);
  return [key, WORDS.has(value) ? (WORDS.get(value) ?? null) : numberIn(value, `The label ${quote(key)}`)];
}
