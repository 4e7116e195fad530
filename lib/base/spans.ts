// Sets of positions. A list of spans is always in order, and no two of them overlap or touch.

import { sum } from './lists.ts';

/** The positions from `from` up to, and not including, `until`. */
export interface Span {
  readonly from: number;
  readonly until: number;
}

export const lengthOf = (spans: readonly Span[]): number => sum(spans, ({ from, until }) => until - from);

/** Takes spans in any order, which may be empty or overlap. */
export function unite(spans: readonly Span[]): Span[] {
  const united: Span[] = [];
  for (const { from, until } of spans.toSorted((a, b) => a.from - b.from)) {
    const last = united.at(-1);
    if (last && from <= last.until) united[united.length - 1] = { from: last.from, until: Math.max(last.until, until) };
    else if (from < until) united.push({ from, until });
  }
  return united;
}

export function subtract(spans: readonly Span[], holes: readonly Span[]): Span[] {
  const left: Span[] = [];
  for (const span of spans) {
    let { from } = span;
    for (let at = firstEndingAfter(holes, from); from < span.until; at++) {
      const until = Math.min(span.until, holes[at]?.from ?? span.until);
      if (from < until) left.push({ from, until });
      from = holes[at]?.until ?? span.until;
    }
  }
  return left;
}

/** It is quickest with the shorter list first. */
export const intersect = (a: readonly Span[], b: readonly Span[]): Span[] => subtract(a, subtract(a, b));

export const includes = (spans: readonly Span[], position: number): boolean =>
  overlaps(spans, { from: position, until: position + 1 });

export function overlaps(spans: readonly Span[], { from, until }: Span): boolean {
  const span = spans[firstEndingAfter(spans, from)];
  return span !== undefined && span.from < until;
}

export function contains(spans: readonly Span[], { from, until }: Span): boolean {
  const span = spans[firstEndingAfter(spans, from)];
  return span !== undefined && span.from <= from && until <= span.until;
}

/** The positions that an odd number of these lists have. */
export function oddOut(lists: readonly (readonly Span[])[]): Span[] {
  const edges: number[] = [];
  for (const edge of Float64Array.from(lists.flat().flatMap(({ from, until }) => [from, until])).sort()) {
    if (edges.at(-1) === edge) edges.pop();
    else edges.push(edge);
  }
  return Array.from({ length: edges.length / 2 }, (_, nth) => ({
    from: edges[2 * nth] as number,
    until: edges[2 * nth + 1] as number,
  }));
}

export const spansOf = (positions: readonly number[]): Span[] =>
  unite(positions.map((from) => ({ from, until: from + 1 })));

export const positionsIn = (spans: readonly Span[]): number[] =>
  spans.flatMap(({ from, until }) => Array.from({ length: until - from }, (_, nth) => from + nth));

function firstEndingAfter(spans: readonly Span[], position: number): number {
  let [low, high] = [0, spans.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((spans[middle] as Span).until <= position) low = middle + 1;
    else high = middle;
  }
  return low;
}
