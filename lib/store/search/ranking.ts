import { replyTooLarge } from '../../base/limits.ts';
import type { Cursor, PageQuery } from './paging.ts';

/** One page of a sorted list, out of items that come in any order. It holds no more than twice what the page ends at. */
export class Ranking<T> {
  readonly #compare: (a: T, b: T) => number;
  readonly #offset: number;
  readonly #end: number;
  readonly #mostItems: number;
  #items: T[] = [];
  /** Once the page and one more are full: the last of those. Nothing that sorts after it matters. */
  bar: T | undefined;

  constructor(
    compare: (a: T, b: T) => number,
    { offset = 0, limit = Number.POSITIVE_INFINITY }: PageQuery,
    mostItems: number,
  ) {
    this.#compare = compare;
    this.#offset = offset;
    this.#end = offset + limit;
    this.#mostItems = mostItems;
  }

  add(items: Iterable<T>): void {
    for (const item of items) {
      if (this.bar !== undefined && this.#compare(item, this.bar) > 0) continue;
      if (this.#items.push(item) >= Math.min(this.#mostItems, 2 * (this.#end + 1))) this.#trim();
    }
  }

  /** `next` counts the items up to the page's end. */
  page(version: number): Cursor & { items: T[] } {
    const items = this.#items.sort(this.#compare).slice(this.#offset, this.#end);
    return { items, next: this.#offset + items.length, hasMore: this.#items.length > this.#end, version };
  }

  #trim(): void {
    if (this.#end + 1 > this.#mostItems * 0.9) throw replyTooLarge();
    this.#items = this.#items.sort(this.#compare).slice(0, this.#end + 1);
    this.bar = this.#items.at(-1);
  }
}

/** Whatever has no finite value comes last, either way. */
export function compareValues(a: number, b: number, isDescending: boolean): number {
  if (!Number.isFinite(a) || !Number.isFinite(b)) return Number(!Number.isFinite(a)) - Number(!Number.isFinite(b));
  return isDescending ? b - a : a - b;
}
