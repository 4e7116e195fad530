// How people write a test, in the viewer and on the command line.

import { FIELDS, isFieldName } from '../record/fields.ts';

/** `~~` would read better than `*~`, but is `~` before a text such as `~/.ssh`. */
export const SIGNS: Readonly<Record<string, string>> = {
  '=': 'eq',
  '!=': 'ne',
  '>=': 'gte',
  '<=': 'lte',
  '>': 'gt',
  '<': 'lt',
  '~': 'contains',
  '*~': 'matches',
};

/** Finds any of them, as the source of a regular expression. */
export const ANY_SIGN = String.raw`!=|>=|<=|\*~|[=<>~]`;

/** Whether a value after this name and sign is text, even if it looks like a number. */
export function takesText(name: string, sign: string): boolean {
  if (sign.endsWith('~')) return true;
  // As text, version 10 would come before version 9.
  if (name === 'policy_version') return !/^[<>]/.test(sign);
  return name === 'text' || name === 'notes' || (isFieldName(name) && FIELDS[name].kind === 'text');
}
