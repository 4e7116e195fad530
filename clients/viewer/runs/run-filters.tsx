import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { RunEntry } from '../../../lib/shapes/catalog.ts';
import { count } from '../format.ts';
import { SearchBox } from '../parts/controls.tsx';
import { go, place, restarted } from '../place.ts';
import { tagsOf } from './run-rows.ts';

const TYPING_MS = 150;

export const chosenTags = (): string[] => place.params.tag?.split(',').filter(Boolean) ?? [];

export const withTags = (tags: readonly string[]): string => restarted({ tag: [...new Set(tags)].join() || null });

/** `runs` are those that pass, so each tag on offer leaves some. */
export function RunFilters({ runs }: { runs: readonly RunEntry[] }): VNode {
  const chosen = chosenTags();
  const offered = tagsOf(runs).filter(([tag]) => !chosen.includes(tag));
  return (
    <div class="filters row">
      <Search />
      {chosen.map((tag) => (
        <a
          key={tag}
          class="chip"
          href={withTags(chosen.filter((one) => one !== tag))}
          title="Stop filtering by this tag"
        >
          {tag}
        </a>
      ))}
      {offered.length > 0 && (
        <select
          class="tag-choice"
          aria-label="Filter by tag"
          value=""
          onChange={({ currentTarget }) => go(withTags([...chosen, currentTarget.value]))}
        >
          <option value="">Filter by tag…</option>
          {offered.map(([tag, runs]) => (
            <option key={tag} value={tag}>
              {tag} ({count(runs)})
            </option>
          ))}
        </select>
      )}
    </div>
  );
}

/** Browsers limit how often a URL may change, so it does when the typing pauses. */
function Search(): VNode {
  const [typed, setTyped] = useState<string>();
  useEffect(() => {
    if (typed === undefined) return undefined;
    if (typed === (place.params.search ?? '')) return setTyped(undefined);
    const timer = setTimeout(() => location.replace(restarted({ search: typed || null })), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed, place]);
  return (
    <SearchBox
      type="search"
      label="Search names and tags"
      value={typed ?? place.params.search ?? ''}
      onInput={({ currentTarget }) => setTyped(currentTarget.value)}
    />
  );
}
