import { RE2JS } from 're2js';

export interface Range {
  readonly from: number;
  readonly until: number;
}

export interface Search {
  /** Empty if there is none. */
  readonly text: string;
  readonly isRegex: boolean;
}

/** Where a search hits in a text, in order. */
export type Matcher = (text: string) => Range[];

/** More marks in one text would only slow the page. */
const MOST_HITS = 500;

/** Matches as the API's `contains` and `matches` do. A bad pattern finds nothing: the API says what is wrong with it. */
export function matcherOf({ text: find, isRegex }: Search): Matcher {
  if (find === '') return () => [];
  try {
    const pattern = RE2JS.compile(isRegex ? find : RE2JS.quote(find));
    return (text) => matches(text, pattern);
  } catch {
    return () => [];
  }
}

function matches(text: string, pattern: RE2JS): Range[] {
  const [hits, matcher]: [Range[], ReturnType<RE2JS['matcher']>] = [[], pattern.matcher(text)];
  for (let tries = 0; tries < MOST_HITS && matcher.find(); tries++)
    if (matcher.end() > matcher.start()) hits.push({ from: matcher.start(), until: matcher.end() });
  return hits;
}
