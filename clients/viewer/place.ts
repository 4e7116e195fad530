// Where the reader is, as `#/store/view?params`. Everything that a view shows follows from it, so every view can be shared.

import { useLayoutEffect, useState } from 'preact/hooks';
import type { GroupKey } from '../../lib/shapes/reads.ts';

export type Params = Readonly<Record<string, string | number | null | undefined>>;

export interface Place {
  /** Empty for the list of stores. */
  readonly store: string;
  /** Empty for a store's overview. */
  readonly view: string;
  readonly params: Readonly<Record<string, string | undefined>>;
}

/** How the reader has chosen to look at a store. Every link within it keeps these, unless it sets one to null. */
const CARRIED = [
  'filter',
  'sort',
  'sort_by',
  'rank',
  'order',
  'q',
  'regex',
  'notes',
  'by',
  'split',
  'smooth',
  'zoom',
  'vs',
];

export function href(store: string, view = '', params: Params = {}): string {
  const here = currentPlace();
  const carried = here.store === store ? Object.entries(here.params).filter(([name]) => CARRIED.includes(name)) : [];
  const set = Object.entries({ ...params, ...Object.fromEntries(carried), ...params }).flatMap(([name, value]) =>
    value == null ? [] : [[name, String(value)]],
  );
  const query = new URLSearchParams(set).toString();
  return `#/${store}${view && `/${view}`}${query && `?${query}`}`;
}

export const FIRST_PAGE = { page: null, from: null, rows_from: null };

/** The same view, with other parameters. */
export const changed = ({ store, view, params }: Place, changes: Params): string =>
  href(store, view, { ...params, ...changes });

/** A `group_id` alone names its group. */
export const groupHref = (store: string, { step, dataset, problem_id, group_id }: Partial<GroupKey>): string =>
  href(store, 'group', group_id == null ? { step, dataset, problem: problem_id } : { id: group_id });

/** Datasets may share problem ids, so the dataset is part of a problem's name. */
export const problemHref = (store: string, { dataset, problem_id }: Partial<GroupKey>): string =>
  href(store, 'problem', { id: problem_id, dataset });

/** What is no number goes to the API as it was typed, and is refused there. As NaN it would mean "no step". */
export const stepOf = (text: string): number => (/^-?\d+$/.test(text) ? Number(text) : (text as never));

/** Dispatched on the window when all that is shown should be read again. */
export const RELOAD = 'reload-views';

/** To go where one is already is to ask again. */
export function go(target: string): void {
  const [here, there] = [currentPlace(), placeOf(target)].map(({ params, ...path }) =>
    JSON.stringify([path, Object.entries(params).sort()]),
  );
  if (here === there) dispatchEvent(new Event(RELOAD));
  else location.hash = target;
}

function placeOf(hash: string): Place {
  const [, store = '', view = '', query] = /^#\/([^/?]*)\/?([^?]*)\??(.*)$/.exec(hash) ?? [];
  return { store, view, params: Object.fromEntries(new URLSearchParams(query)) };
}

const currentPlace = (): Place => placeOf(location.hash);

export function usePlace(): Place {
  const [place, setPlace] = useState(currentPlace);
  useLayoutEffect(() => {
    const update = (): void => setPlace(currentPlace());
    addEventListener('hashchange', update);
    return () => removeEventListener('hashchange', update);
  }, []);
  return place;
}
