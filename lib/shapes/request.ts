// What requests are made of, and their one check. Each shape words its own refusal.

import * as z from 'zod/mini';
import { invalid, quote } from '../base/errors.ts';
import { NOTES } from './described.ts';

export const expected = (what: string): { error: (issue: { input?: unknown }) => string } => ({
  error({ input }) {
    if (typeof input === 'object') return `expected ${what}`;
    return `expected ${what}, found ${typeof input === 'string' ? quote(input) : String(input)}`;
  },
});

export const Text = z.string(expected('text'));
export const Flag = z.boolean(expected('true or false'));

/** The members of bodies that a handler gets as JSON text. */
export const JSON_MEMBERS = new Set<unknown>();

export const wholeNumber = (least = 0): z.ZodMiniInt =>
  z.int(expected('a whole number')).check(z.gte(least, expected(`${least} or more`)));

/** More than `most` is taken for `most`. */
export function seconds(most: number): z.ZodMiniNumber<number> {
  const fault = expected(`seconds, from 0 to ${most}`);
  const capped = z.overwrite((value: number) => Math.min(value, most));
  return z.number(fault).check(z.gte(0, fault), capped);
}

/** Shapes are strict, since a misspelt `dry_run` would otherwise hide records. */
export function parseRequest<Shape extends z.ZodMiniObject>(shape: Shape, body: unknown): z.output<Shape> {
  const { data, error } = shape.safeParse(body);
  if (!error) return data;
  // A misspelt key says more than that the right one is missing.
  const issue = error.issues.find(({ code }) => code === 'unrecognized_keys') ?? error.issues[0];
  const name = issue?.path[0];
  if (issue && typeof name === 'string') {
    if (Object(body)[name] !== undefined) throw invalid(`${issue.path.join('.')}: ${issue.message}`);
    throw invalid(`${name}: required. ${NOTES.get(shape.shape[name] as z.ZodMiniType)?.description}`);
  }
  const fault = issue?.code === 'unrecognized_keys' ? `unknown key ${quote(issue.keys[0] ?? '')}` : 'not an object';
  throw invalid(`body: ${fault}; this route takes ${Object.keys(shape.shape).join(', ') || 'none'}`);
}
