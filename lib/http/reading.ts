// What the read routes share: how a request becomes a read of one view.

import type * as z from 'zod/mini';
import { deadlineIn } from '../base/clock.ts';
import type { ListQuery } from '../shapes/reads.ts';
import { type View, withView } from '../store/read/view.ts';
import { Pace } from '../store/search/pace.ts';
import type { TableRuntime } from '../store/state/runtime.ts';
import type { Call } from './route.ts';

/** Leaves time to finish the span in hand, fetch the records and answer within 20 s. */
export const PARTIAL_MS = 14_000;

export type ReadCall = Call<TableRuntime, Pick<z.output<typeof ListQuery>, 'as_of' | 'consistent' | 'partial'>>;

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
