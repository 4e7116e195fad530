// Where the reader is, as `#/store/view?params`. Everything that a view shows follows from it, so every view can be shared.

import type { GroupKey } from '../../lib/shapes/reads.ts';

export type Params = Readonly<Record<string, string | number | null | undefined>>;

export interface Place {
  /** Empty for the list of stores. */
  readonly store: string;
  /** Empty for a store's overview. */
  readonly view: string;
  readonly params: Readonly<Record<string, string | undefined>>;
}

/** It changes only in `followPlace`. A load runs later than the drawing that asks for it, so it must not read this itself. */
export let place = placeOf(location.hash);

/** Calls `draw` now, and whenever the reader has moved. */
export function followPlace(draw: () => void): void {
  addEventListener('hashchange', () => {
    place = placeOf(location.hash);
    draw();
  });
  draw();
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
  'as_of',
];

export function href(view = '', params: Params = {}, store = place.store): string {
  const carried = place.store === store ? Object.entries(place.params).filter(([name]) => CARRIED.includes(name)) : [];
  const set = Object.entries({ ...params, ...Object.fromEntries(carried), ...params }).flatMap(([name, value]) =>
    value == null ? [] : [[name, String(value)]],
  );
  const query = new URLSearchParams(set).toString();
  return `#/${store}${view && `/${view}`}${query && `?${query}`}`;
}

export const FIRST_PAGE = { page: null, from: null, rows_from: null };

/** The same view, with other parameters. */
export const changed = (changes: Params): string => href(place.view, { ...place.params, ...changes });

/** The same, from the start of its lists. */
export const restarted = (changes: Params = {}): string => changed({ ...FIRST_PAGE, ...changes });

/** A `group_id` alone names its group. */
export const groupHref = ({ step, dataset, problem_id, group_id }: Partial<GroupKey>): string =>
  href('group', group_id == null ? { step, dataset, problem: problem_id } : { id: group_id });

/** Datasets may share problem ids, so the dataset is part of a problem's name. */
export const problemHref = ({ dataset, problem_id }: Partial<GroupKey>): string =>
  href('problem', { id: problem_id, dataset });

/** What is no number goes to the API as it was typed, and is refused there. As NaN it would mean "no step". */
export const stepOf = (text: string): number => (/^-?\d+$/.test(text) ? Number(text) : (text as never));

/** The earlier version at which the place shows this store, such as the last of an abandoned attempt. */
export const asOfIn = (store: string): number | undefined =>
  store === place.store && place.params.as_of ? stepOf(place.params.as_of) : undefined;

/** Dispatched on the window when all that is shown should be read again. */
export const RELOAD = 'reload-views';

/** To go where one is already is to ask again. */
export function go(target: string): void {
  const [here, there] = [location.hash, target]
    .map(placeOf)
    .map(({ params, ...path }) => JSON.stringify([path, Object.entries(params).sort()]));
  if (here === there) dispatchEvent(new Event(RELOAD));
  else location.hash = target;
}

function placeOf(hash: string): Place {
  const [, store = '', view = '', query] = /^#\/([^/?]*)\/?([^?]*)\??(.*)$/.exec(hash) ?? [];
  return { store, view, params: Object.fromEntries(new URLSearchParams(query)) };
}
