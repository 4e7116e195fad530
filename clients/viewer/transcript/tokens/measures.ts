// What tokens can be coloured by.

import { type Series, type Values, withoutPlaceholders } from './series.ts';

export interface Measure {
  readonly label: string;
  readonly values: Values;
  /** The size at which the colour is full. */
  readonly full: number;
  /** Whether values above 0 are to be expected. */
  readonly isSigned: boolean;
  /** The values are not among the series' own, so a token's facts must add them. */
  readonly isAttached?: boolean;
}

/** A token of under 5% is as surprising as any. The scale is fixed, so that two messages can be compared. */
const FULL_LOGPROB = 3;

/** `advantage` is the whole rollout's, which each token in the loss has if it has none of its own. */
export function measuresOf(series: Series, advantage: number | undefined): Measure[] {
  const { length, advantages, mask } = series;
  const [logprobs, refs] = [withoutPlaceholders(series.logprobs, mask), withoutPlaceholders(series.refs, mask)];
  const fromRef = logprobs.slice(0, refs.length).map((logprob, at) => difference(logprob, refs[at]));
  const spread =
    advantage === undefined ? [] : Array.from({ length }, (_, at) => (mask[at] === 0 ? 0 : Number(advantage)));
  const signed = (label: string, values: Values, least: number): Measure => ({
    label,
    values,
    full: largestIn(values, least),
    isSigned: true,
  });
  return [
    { label: 'Logprob', values: logprobs, full: FULL_LOGPROB, isSigned: false },
    advantages.length > 0 ? signed('Advantage', advantages, 0) : signed("Rollout's advantage", spread, 1),
    signed('Logprob − ref', fromRef, 1),
  ].filter(({ values }) => values.length > 0);
}

/** Numbers that were attached under `name`, or how far the sampler's logprobs lie above them. */
export function attachedMeasure({ logprobs, mask }: Series, name: string, given: Values, isGap: boolean): Measure {
  // Outside the loss, a logprob is often a placeholder.
  const values = isGap
    ? given.map((value, at) => (mask[at] === 0 ? undefined : difference(logprobs[at], value)))
    : given;
  const isSigned = isGap || values.some((value) => Number(value) > 0);
  return { label: isGap ? `Logprob − ${name}` : name, values, full: largestIn(values, 0), isSigned, isAttached: true };
}

function difference(a: Values[number], b: Values[number]): Values[number] {
  if (a === undefined || b === undefined) return undefined;
  return a === null || b === null ? null : a - b;
}

/** The greatest size of a finite value, or `least`. It is never 0. */
export const largestIn = (values: Values, least: number): number =>
  values.reduce<number>(
    (most, value) => (Number.isFinite(value) ? Math.max(most, Math.abs(value ?? 0)) : most),
    least,
  ) || 1;

/** NaN, an infinity or null, where a value is stored. */
export const isOdd = (value: number | null | undefined): boolean => value !== undefined && !Number.isFinite(value);

/** Of several tokens that are drawn as one, the one that most needs to be seen. */
export function mostTelling(values: Values, from: number, until: number): number {
  const weight = (at: number): number => (isOdd(values[at]) ? Number.POSITIVE_INFINITY : Math.abs(values[at] ?? 0));
  let best = from;
  for (let at = from + 1; at < until; at++) if (weight(at) > weight(best)) best = at;
  return best;
}
