// What the read routes share: their parameters, and how a request becomes a read of one view.

import { deadlineIn } from '../base/clock.ts';
import type { Column } from '../record/fields.ts';
import { type View, withView } from '../store/read/view.ts';
import { chooseColumns } from '../store/records/records.ts';
import { Pace } from '../store/search/pace.ts';
import type { TableRuntime } from '../store/state/runtime.ts';
import { flag, jsonObject, names, type QueryValues, wholeNumber } from './parameters.ts';
import type { Call } from './route.ts';

/** Leaves time to finish the span in hand, fetch the records and answer within 20 s. */
export const PARTIAL_MS = 14_000;

export const VIEW = {
  as_of: wholeNumber('Read this version; the answer never changes.'),
  consistent: flag('Seal first, so that every acknowledged write is included.'),
};

export const PICKING = {
  where: jsonObject(
    'Picks rollouts, such as {"stop_reason":"length","metrics.format":{"lt":1},"any":{"role":"tool"}}.',
  ),
  filters: jsonObject(
    `Tests on one record, such as {"role":"tool"}. In a list of anything but records, the same as \`where\`.`,
  ),
  partial: flag('Answer within about 20 s with what there is, and a `next` from which to go on.'),
};

export const PAGING = {
  from: wholeNumber('The first position to consider. Pass back `next` to go on.'),
  limit: wholeNumber('The most to return. There is no default.'),
};

export const offset = wholeNumber('How many matches to skip.');
export const columns = names(
  'Comma-separated fields; only these are read from storage. `id` and `position` always come.',
);

/** No field has white space in its name, so here that separates names too. */
export const recordColumns = (query: { columns?: string[] }): Column[] =>
  chooseColumns(query.columns?.join(' ').match(/\S+/g) ?? undefined);

export type ReadCall = Call<TableRuntime, QueryValues<typeof VIEW> & { partial?: boolean }>;

export function paceOf({ request, runtime, query }: ReadCall, partialMs = PARTIAL_MS): Pace {
  return new Pace({
    signal: request.signal,
    partialAfter: query.partial ? deadlineIn(runtime.clock, partialMs) : undefined,
  });
}

export function viewing<T>(
  call: ReadCall,
  read: (view: View, pace: Pace) => Promise<T>,
  pace = paceOf(call),
): Promise<T> {
  const { runtime, sealer, name, query } = call;
  const options = { asOf: query.as_of, sealer: query.consistent ? sealer : undefined };
  return pace.race(withView(runtime, name, options, (view) => read(view, pace)));
}
