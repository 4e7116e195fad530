import { replyTooLarge } from '../../base/limits.ts';
import type { Span } from '../read/view.ts';
import type { Search } from './search.ts';

export interface PageQuery {
  readonly from?: number;
  readonly offset?: number;
  readonly limit?: number;
}

export interface Cursor {
  /** Where to go on. At the end it is the version. */
  readonly next: number;
  readonly hasMore: boolean;
  readonly version: number;
  /** Of a page that ranks share: whether they have `limit` groups between them. */
  readonly isFull?: boolean;
}

export interface Listing<T> {
  /** In order, and covering every position from the query's `from` on at which an item may be. */
  readonly spans: Iterable<Span>;
  /** The span's items by position: all of them, or at least the first `count`. */
  find(span: Span, count: number): Promise<readonly T[]>;
  positionOf(item: T): number;
  /** More than this many items could not be held, or would not fit a reply. */
  readonly mostItems: number;
  /** Whether a cursor may be handed back in place of what is left, having found these. */
  mayStop?(found: readonly T[]): boolean;
}

/** One page of a list in position order. It searches a span at a time, and so can stop between two. */
export async function findPage<T>(
  { view, pace }: Search,
  query: PageQuery,
  listing: Listing<T>,
): Promise<Cursor & { items: T[] }> {
  const { from = 0, offset = 0, limit = Number.POSITIVE_INFINITY } = query;
  const { version } = view;
  const items: T[] = [];
  let [skipped, after, searched] = [0, from, from];
  for (const span of listing.spans) {
    // A cursor cannot carry what is left of an offset.
    const mayStop = searched > from && skipped === offset && (listing.mayStop?.(items) ?? true);
    if (mayStop && (pace.isLate() || (pace.isPartial && items.length > listing.mostItems / 4)))
      return { items, next: searched, hasMore: true, version };
    for (const item of await listing.find(span, offset - skipped + limit - items.length + 1)) {
      // One item past the page tells that there is more.
      if (skipped === offset && items.length === limit) return { items, next: after, hasMore: true, version };
      if (skipped < offset) skipped++;
      else if (items.push(item) > listing.mostItems) throw replyTooLarge();
      after = listing.positionOf(item) + 1;
    }
    searched = span.until;
  }
  return { items, next: version, hasMore: false, version };
}

/** Ends spans that grow from `firstRows`, so that a search that stops early has cost about what it passed. */
export function growing(
  firstRows: number,
  latestEnd = (_: number): number => Number.POSITIVE_INFINITY,
): (from: number) => number {
  let rows = firstRows / 4;
  return (from) => {
    rows *= 4;
    return Math.min(from + rows, latestEnd(from));
  };
}

export const wantedOf = ({ offset = 0, limit = Number.POSITIVE_INFINITY }: PageQuery): number => offset + limit + 1;
