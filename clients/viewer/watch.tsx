import { type ComponentChildren, createContext, type VNode } from 'preact';
import { useContext } from 'preact/hooks';
import type { Observation } from '../../lib/shapes/store.ts';
import { Loaded } from './parts/states.tsx';
import { runsOf } from './selection.ts';
import { useLoad } from './use-load.ts';

const REFRESH_MS = 3000;

export interface Watch {
  readonly counts: Observation;
  /** Tells the store from an earlier one of its name. */
  readonly identity: string;
  /** Changes whenever a read of the store, or of a run that it is compared with, may. */
  readonly stamp: string;
}

const Watching = createContext<Watch | undefined>(undefined);

export const useWatch = (): Watch => useContext(Watching) as Watch;

/** Tables are in a folder that is named by the store's id. */
const identityOf = ({ tables }: Observation): string => tables[0]?.split('/').at(-2) ?? '';

/** An erasure changes the count and not the version. */
const stampOf = (counts: Observation): string => `${identityOf(counts)} ${counts.version} ${counts.row_count}`;

/** Observes the store for all the views within, which read again only when it has changed. */
export function Watched({ children }: { children: ComponentChildren }): VNode {
  const runs = runsOf();
  const watch = useLoad(
    async (reader): Promise<Watch> => {
      const observe = (name: string): Promise<Observation> => reader.of(name).observe();
      // What is wrong with another run is reported where it is read.
      const others = runs.slice(1).map((name) => observe(name).then(stampOf, () => ''));
      const counts = await reader.observe();
      const stamp = [stampOf(counts), ...(await Promise.all(others))].join();
      return { counts, identity: identityOf(counts), stamp };
    },
    runs,
    { everyMs: REFRESH_MS },
  );
  return <Loaded from={watch}>{(value) => <Watching.Provider value={value}>{children}</Watching.Provider>}</Loaded>;
}
