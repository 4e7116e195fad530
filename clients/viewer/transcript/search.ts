import { place } from '../place.ts';
import { type Matcher, matcherOf, type Search } from './matcher.ts';

/** The page's own `find`, or else the search of the store that led here. */
export const searchOf = (): Search => ({
  text: place.params.find ?? place.params.q ?? '',
  isRegex: !!place.params.regex,
});

let last: { key: string; matcher: Matcher } | undefined;

/** What the page's texts mark. It is the same function for as long as the search is. */
export function marking(): Matcher {
  const key = JSON.stringify(searchOf());
  if (last?.key !== key) last = { key, matcher: matcherOf(searchOf()) };
  return last.matcher;
}
