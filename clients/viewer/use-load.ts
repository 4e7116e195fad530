// How the viewer loads anything: with progress, a way to stop, and refreshes that keep the last answer in view.

import { useEffect, useRef, useState } from 'preact/hooks';
import { hasCode } from '../../lib/base/errors.ts';
import { asOfIn, place, RELOAD } from './place.ts';
import { StoreReader } from './store-reader.ts';

/** A refresh that hangs must not leave the last value looking live. */
const POLL_TIMEOUT_MS = 10_000;
const ANSWERS_KEPT = 24;

/** Says what share is done, and what can be shown already. */
export type Report<T> = (share: number | undefined, soFar?: T) => void;

export interface Progress {
  readonly beganAt: number;
  readonly share?: number;
  /** Nobody asked for it, so nobody waits for it. */
  readonly isUnasked?: boolean;
}

export interface Answer<T> {
  readonly key?: string;
  readonly value?: T;
  /** When the value was read, in Unix ms. Set if it is whole. */
  readonly readAt?: number;
  readonly error?: Error;
  readonly progress?: Progress;
  readonly isStopped?: boolean;
  readonly stamp?: string;
  readonly restUntil?: number;
}

export interface Loading<T> extends Answer<T> {
  /** The stamp has changed, and this is not loaded again unasked. */
  readonly isStale: boolean;
  readonly retry: () => void;
  readonly stop: () => void;
}

/** When an answer is refreshed, while the tab is in view. */
interface Policy {
  readonly everyMs?: number;
  /** Whenever this changes. */
  readonly stamp?: string;
  /** But not before this many times the duration of the last load have passed. */
  readonly rest?: number;
  /** Never unasked, since it may read all of a run. */
  readonly mayReadAll?: boolean;
  /** Keeps the latest answers beyond their components, by their inputs. */
  readonly answers?: Map<string, Answer<unknown>>;
}

function remember(answers: Map<string, Answer<unknown>>, key: string, answer: Answer<unknown>): void {
  answers.delete(key);
  answers.set(key, answer);
  for (const old of [...answers.keys()].slice(0, -ANSWERS_KEPT)) answers.delete(old);
}

/** Loads with a reader of the place's store, and again whenever `inputs` change or the views are reloaded. */
export function useLoad<T>(
  load: (reader: StoreReader, report: Report<T>) => Promise<T>,
  inputs: readonly unknown[],
  { everyMs, stamp, rest = 0, mayReadAll = false, answers }: Policy = {},
): Loading<T> {
  const { store } = place;
  const asOf = asOfIn(store);
  const key = JSON.stringify([store, asOf, inputs]);
  const [latest, setLatest] = useState<Answer<T>>({});
  const state = latest.key === key ? latest : ((answers?.get(key) ?? {}) as Answer<T>);
  const running = useRef<AbortController | undefined>(undefined);

  const run = (isUnasked = false): void => {
    running.current?.abort();
    running.current = new AbortController();
    const { signal } = running.current;
    const { value, readAt, error } = state;
    const progress = { beganAt: Date.now(), isUnasked };
    // A whole answer stays until there is another, or what it was of is gone.
    let shown: Answer<T> = readAt === undefined ? {} : { value, readAt };
    const update = (next: Answer<T>): void => {
      if (!signal.aborted) setLatest({ key, stamp, ...shown, ...next });
    };
    const report: Report<T> = (share, soFar) => {
      if (readAt === undefined && soFar !== undefined) shown = { value: soFar };
      update({ progress: { ...progress, share } });
    };
    update({ progress, error: isUnasked ? error : undefined });
    const timeouts = everyMs && readAt !== undefined ? [AbortSignal.timeout(POLL_TIMEOUT_MS)] : [];
    load(new StoreReader(store, AbortSignal.any([signal, ...timeouts]), report, asOf), report).then(
      (whole) => {
        const now = Date.now();
        const restUntil = now + (everyMs ?? rest * (now - progress.beganAt));
        const answer = { key, stamp, value: whole, readAt: now, restUntil };
        if (answers) remember(answers, key, answer);
        update(answer);
      },
      (failure) => {
        if (hasCode(failure, 'NOT_FOUND')) shown = {};
        update({ error: failure, restUntil: Date.now() + (everyMs ?? 0) });
      },
    );
  };
  const retry = useRef(run);
  retry.current = run;

  useEffect(() => {
    const reload = (): void => retry.current();
    if (state.key === undefined) reload();
    else setLatest(state);
    addEventListener(RELOAD, reload);
    return () => {
      running.current?.abort();
      removeEventListener(RELOAD, reload);
    };
  }, [key]);

  // Only a load that has come to its end has a time to rest until.
  const isBehind = state.restUntil !== undefined && (everyMs !== undefined || state.stamp !== stamp);
  useEffect(() => {
    if (!isBehind || mayReadAll) return undefined;
    const refresh = (): void => {
      if (document.hidden) timer = setTimeout(refresh, 500);
      else retry.current(true);
    };
    let timer = setTimeout(refresh, Number(state.restUntil) - Date.now());
    return () => clearTimeout(timer);
  }, [state, isBehind]);

  const stop = (): void => {
    running.current?.abort();
    setLatest({ ...state, progress: undefined, isStopped: true });
  };
  return { ...state, isStale: isBehind && mayReadAll && !state.error, retry: () => retry.current(), stop };
}
