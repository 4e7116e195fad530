// How stores are picked and put in order. The service's list and the viewer's follow the same rules.

import type { StoreEntry, StoresQuery } from './catalog.ts';

let collator: Intl.Collator | undefined;

/** `sweep-2` comes before `sweep-11`. No two texts are equal, so a name can serve as a cursor. */
export function compareNaturally(a: string, b: string): number {
  collator ??= new Intl.Collator('en', { numeric: true });
  return collator.compare(a, b) || Number(a > b) - Number(a < b);
}

export function isPicked(
  { name, tags }: Pick<StoreEntry, 'name' | 'tags'>,
  { tag = [], search = '' }: Pick<StoresQuery, 'tag' | 'search'>,
): boolean {
  const text = [name, ...tags].join(' ').toLowerCase();
  const words = search.toLowerCase().split(/\s+/);
  return tag.every((wanted) => tags.includes(wanted)) && words.every((word) => text.includes(word));
}
