// Rewards and labels as people type them, on the command line and in the viewer.

import { invalid, quote } from '../base/errors.ts';

const WORDS = new Map(Object.entries({ true: 1, false: 0, null: null }));

/** JSON has no NaN or infinity, which the API takes as text. */
export function numberIn(text: string, what: string): number {
  if (/^(NaN|-?Infinity)$/.test(text)) return text as never;
  if (text.trim() !== '' && Number.isFinite(Number(text))) return Number(text);
  throw invalid(`${what}: ${quote(text)} is no number. Write one such as 0.5.`);
}

/** As in `style: 0.5`, `hacked false` or `5`. */
const HAS_STRAY_VALUE = /:|(^|\s)([-+]?\.?\d[\d.]*(e[-+]?\d+)?|true|false|null)$/i;

/** Reads `style=0.5`. A name alone is 1, and `null` unsets it. */
export function labelIn(label: string): [string, number | null] {
  const [, name = label, given] = /^(.*)=(.*)$/s.exec(label) ?? [];
  const [key, value] = [name.trim(), given?.trim() ?? 'true'];
  if (key === '') throw invalid(`The label ${quote(label.trim())} has no name. Write it as hacked, or as style=0.5.`);
  if (given === undefined && HAS_STRAY_VALUE.test(key))
    throw invalid(`The label ${quote(key)} has no "=". Write it as style=0.5, or add =1 if all of that is its name.`);
  return [key, WORDS.has(value) ? (WORDS.get(value) ?? null) : numberIn(value, `The label ${quote(key)}`)];
}

/** Reads `hacked, style=0.5`, and refuses what could be meant in another way. */
export function labelsIn(text: string): Record<string, number | null> {
  const [withComma] = /[^,]*=\s*[-+]?\d*,\d[^,]*/.exec(text) ?? [];
  if (withComma)
    throw invalid(`The label ${quote(withComma.trim())} has a comma in its number. Write one such as 0.5 or 1000.`);
  const labels = new Map<string, number | null>();
  for (const label of text.replace(/,\s*$/, '').split(',')) {
    if (/;|=.*=/s.test(label))
      throw invalid(`${quote(label.trim())} is not one label. Write several as hacked, style=0.5.`);
    const [name, value] = labelIn(label);
    if (labels.has(name)) throw invalid(`The label ${quote(name)} is given twice. Keep one.`);
    labels.set(name, value);
  }
  return Object.fromEntries(labels);
}
