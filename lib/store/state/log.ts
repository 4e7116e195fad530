import { messageOf, RolloutStoreError } from '../../base/errors.ts';
import { nameOf } from '../../format/keys.ts';
import { EVENT_LEVELS, type EventDetails, type Report } from './events.ts';

/** One JSON line on standard error for each event that matters. A terminal has no use for one per request. */
export const logEvent: Report = (event, details) => {
  const level = EVENT_LEVELS[event];
  if (level === 'debug' || event === 'answered') return;
  console.error(JSON.stringify({ time: new Date().toISOString(), level, event, ...logFields(details) }));
};

/** Of an error only its text is logged: an SDK's error object can hold a request's headers. */
export function logFields({ error, ...details }: EventDetails): Record<string, unknown> {
  const store = details.storeId ? nameOf(details.storeId) : details.store;
  return { ...details, store, ...(error !== undefined && { error: describe(error) }) };
}

function describe(error: unknown): string {
  if (error instanceof RolloutStoreError)
    return error.cause ? `${error.message} Cause: ${messageOf(error.cause)}` : error.message;
  return (error instanceof Error && error.stack) || messageOf(error);
}
