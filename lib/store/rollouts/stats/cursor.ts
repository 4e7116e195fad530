// A place among rows of stats is a first step and a number of rows to skip from there. A read that has run out of time
// can go on only from a step, and a page that is full may end within one. So one number holds both.

import { invalid } from '../../../base/errors.ts';
import type { PageQuery } from '../../search/paging.ts';

/** Above every int32. The rollouts that have no step count as this one, and so come last. */
export const AFTER_STEPS = 2 ** 31;
export const LEAST_STEP = -AFTER_STEPS;

/** More than a list can have. */
const ROWS = 2 ** 20;
/** Puts every cursor above every step, so that a plain step can stand for the place where its rows start. */
const STEP_SHIFT = AFTER_STEPS + 2 ** 12;

export interface Place {
  /** Undefined unless the keys start with the step. */
  readonly step: number | undefined;
  readonly skip: number;
}

export const cursorOf = ({ step, skip }: Place): number =>
  step === undefined ? skip : (step + STEP_SHIFT) * ROWS + Math.min(skip, ROWS - 1);

const unpack = (cursor: number): { step: number; skip: number } | undefined =>
  cursor >= cursorOf({ step: LEAST_STEP, skip: 0 })
    ? { step: Math.floor(cursor / ROWS) - STEP_SHIFT, skip: cursor % ROWS }
    : undefined;

export function placeOf({ from, offset = 0 }: PageQuery, isByStep: boolean): Place {
  if (!isByStep) {
    if (from !== undefined && (from < 0 || unpack(from)))
      throw invalid('from: is no place in this list; pass back the "next" of the same question');
    return { step: undefined, skip: (from ?? 0) + offset };
  }
  const first = unpack(from ?? 0) ?? { step: Math.min(Math.max(from ?? LEAST_STEP, LEAST_STEP), AFTER_STEPS), skip: 0 };
  const then = unpack(offset) ?? { step: LEAST_STEP, skip: offset };
  return { step: Math.max(first.step, then.step), skip: first.skip + then.skip };
}
