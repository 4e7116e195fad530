// Views load too late for the browser to restore their scroll. So each history entry has a name, under which its scroll
// is kept, and a return to it scrolls as the page grows.

import { useLayoutEffect } from 'preact/hooks';
import { place } from './place.ts';

/** Calls `hold` whenever the page grows, until the answer is aborted. The reader's first move does that too. */
export function holdScroll(hold: () => void): AbortController {
  const holding = new AbortController();
  const growth = new ResizeObserver(hold);
  growth.observe(document.body);
  holding.signal.addEventListener('abort', () => growth.disconnect());
  for (const name of ['wheel', 'touchstart', 'pointerdown', 'keydown'])
    addEventListener(name, () => holding.abort(), { signal: holding.signal, passive: true });
  return holding;
}

/** Where the reader was on the last visit to this entry. Null on the first. */
const savedScroll = (): string | null => sessionStorage.getItem(`scroll-${history.state?.entry}`);

let returnedTo: string | undefined;
let lastPage = '';

/** Whether the page was reached by Back, Forward or a reload, and so should not scroll by itself. */
export const isReturning = (): boolean => returnedTo === location.hash;

export function useScrollMemory(): void {
  useLayoutEffect(() => {
    history.scrollRestoration = 'manual';
    const saved = savedScroll();
    const entry: string = history.state?.entry ?? Math.random().toString(36).slice(2);
    history.replaceState({ ...history.state, entry }, '');
    returnedTo = saved === null ? undefined : location.hash;
    const { id, step, problem } = place.params;
    const page = JSON.stringify([place.store, place.view, id, step, problem]);
    if (saved === null && page !== lastPage) scrollTo(0, 0);
    lastPage = page;

    const restoring = holdScroll(() => {
      scrollTo(0, Number(saved));
      if (scrollY >= Number(saved) - 1) restoring.abort();
    });
    if (saved === null) restoring.abort();
    const save = (): void => {
      if (restoring.signal.aborted) sessionStorage.setItem(`scroll-${entry}`, String(scrollY));
    };
    const left = new AbortController();
    // A link may be followed before the last scroll has been reported.
    for (const name of ['scroll', 'click']) addEventListener(name, save, { signal: left.signal });
    save();
    return () => {
      left.abort();
      restoring.abort();
    };
  }, [place]);
}
