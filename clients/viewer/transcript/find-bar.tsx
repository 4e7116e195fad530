import type { VNode } from 'preact';
import { count, counted } from '../format.ts';
import { SearchBox, Toggle } from '../parts/controls.tsx';
import { Turn } from '../parts/pager.tsx';
import { changed, go, place } from '../place.ts';
import type { Entry } from './outline.ts';
import { searchOf } from './search.ts';

interface FindBarProps {
  readonly entries: readonly Entry[];
  /** The indexes of the entries in which the search hits, once they are known. */
  readonly hits: readonly number[] | undefined;
  /** The index of the message that is pointed at, or -1. */
  readonly at: number;
  /** It stays in view for as long as it has the match. */
  readonly branch: string | undefined;
}

/** Searches one rollout, on all its pages, and steps through the messages that match. */
export function FindBar({ entries, hits, at, branch }: FindBarProps): VNode {
  const { text, isRegex } = searchOf();
  const submit = (event: Event): void => {
    event.preventDefault();
    const form = new FormData(event.currentTarget as HTMLFormElement);
    const regex = form.has('regex');
    // The store's search shares `regex`, and would mean something else with another.
    const q = regex === isRegex ? place.params.q : null;
    go(
      changed({
        find: `${form.get('find')}` || (q ? '' : null),
        regex: regex ? 1 : null,
        q,
        branch,
        at: null,
        page: null,
      }),
    );
  };
  const to = (index: number | undefined): string | false =>
    index !== undefined && changed({ branch, at: entries[index]?.id, page: null });
  const nth = (hits?.indexOf(at) ?? -1) + 1;
  return (
    <form key={`${text}${isRegex}`} class={text ? 'find row active' : 'find row'} onSubmit={submit}>
      <SearchBox name="find" label="Find in this rollout" defaultValue={text} />
      <Toggle
        name="regex"
        label="Regex"
        defaultChecked={isRegex}
        onChange={(event) => text && event.currentTarget.form?.requestSubmit()}
      />
      {text && hits && (
        <span class="pager">
          <span role="status">
            {hits.length === 0
              ? 'No match'
              : `${nth > 0 ? `${count(nth)} of ` : 'In '}${counted(hits.length, 'message')}`}
          </span>
          <Turn to={to(hits.findLast((index) => index < at))} label="↑ Match" shortcut="p" />
          <Turn to={to(hits.find((index) => index > at))} label="↓ Match" shortcut="n" />
        </span>
      )}
    </form>
  );
}
