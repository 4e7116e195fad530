// Which rollouts a place is about. The reader's tests go to the API as `where`. The page's own go as `filters`, which on
// rollouts means the same, so that neither can replace one of the other's.

import { METRIC_PREFIX } from '../../lib/record/rollout-fields.ts';
import type { Filters, Where } from '../../lib/shapes/reads.ts';
import { joined, withTest } from '../../lib/shapes/typed-filter.ts';
import { parseWhere } from './filter-text.ts';
import { place, stepOf } from './place.ts';

export function whereOf(): Where {
  const { filter, q, regex, notes, flagged } = place.params;
  const where = parseWhere(filter);
  if (place.view === 'rollouts' && flagged) return withTest(where, [METRIC_PREFIX + flagged, { gt: 0 }]);
  if (place.view !== 'search' || !q) return where;
  // Text that the filter looks for may be in another record than the one that the search finds.
  const { any, ...others } = where;
  const beside = any?.text === undefined && any?.notes === undefined ? where : joined(others, ['and', [{ any }]]);
  return withTest(beside, [notes ? 'notes' : 'text', regex ? { matches: q } : { contains: q }]);
}

/** The page's step, if it has one. */
export function withinStep(): Filters {
  const { step } = place.params;
  return step === undefined ? {} : { step: step === 'none' ? null : stepOf(step) };
}

export type Zoom = readonly [first: number, last: number];

export function zoomOf(): Zoom | undefined {
  const [, first, last] = /^(-?\d{1,9})\.\.(-?\d{1,9})$/.exec(place.params.zoom ?? '')?.map(Number) ?? [];
  return first !== undefined && last !== undefined && first < last ? [first, last] : undefined;
}

export const isInZoom = (step: number | null, zoom: Zoom | undefined): boolean =>
  !zoom || (step !== null && step >= zoom[0] && step <= zoom[1]);

/** The store, and those that it is compared with. */
export const runsOf = (): string[] => [
  ...new Set([place.store, ...(place.params.vs?.split(',').filter(Boolean) ?? [])]),
];

export const isEmpty = (tests: object): boolean => Object.keys(tests).length === 0;
