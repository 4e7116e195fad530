import { StoreReader } from './store-reader.ts';
import { type Answer, type Job, type Loading, useLoad } from './use-load.ts';
import { useWatch } from './watch.tsx';

/** So that Back shows a page at once, and repeats no search. */
const answers = new Map<string, Answer<unknown>>();

/** A read of the watched store, which follows its changes. `inputs` name the answer among all of the store's. */
export function useRead<T>(
  load: (job: Job<T> & { readonly reader: StoreReader }) => Promise<T>,
  inputs: readonly [name: string, ...unknown[]],
  { mayReadAll = false } = {},
): Loading<T> {
  const { store, identity, stamp } = useWatch();
  const read = (job: Job<T>): Promise<T> => load({ ...job, reader: new StoreReader(store, job.signal, job.report) });
  return useLoad(read, [store, identity, inputs], { stamp, rest: 10, mayReadAll, answers });
}
