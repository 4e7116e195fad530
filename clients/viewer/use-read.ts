import type { StoreReader } from './store-reader.ts';
import { type Answer, type Loading, type Report, useLoad } from './use-load.ts';
import { useWatch } from './watch.tsx';

/** So that Back shows a page at once, and repeats no search. */
const answers = new Map<string, Answer<unknown>>();
const costlyAnswers = new Map<string, Answer<unknown>>();

/** After this tab has changed the store, no page may open as it was. One that may read all of a run says that it is behind. */
export const forgetAnswers = (): void => answers.clear();

/** A read of the watched store, which follows its changes. `inputs` name the answer among all of the store's. */
export function useRead<T>(
  load: (reader: StoreReader, report: Report<T>) => Promise<T>,
  inputs: readonly [name: string, ...unknown[]],
  { mayReadAll = false } = {},
): Loading<T> {
  const { identity, stamp } = useWatch();
  return useLoad(load, [identity, inputs], {
    stamp,
    rest: 10,
    mayReadAll,
    answers: mayReadAll ? costlyAnswers : answers,
  });
}
