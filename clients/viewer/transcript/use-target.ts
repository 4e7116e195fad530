import type { RefObject } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { holdScroll, isReturning } from '../scroll.ts';

/** Its start is clear of the find bar, and of the window's foot. */
function isInView(element: Element): boolean {
  const { top } = element.getBoundingClientRect();
  return top > 80 && top < 0.75 * innerHeight;
}

/** For a reader who has scrolled away from the message that the URL points at. */
export function returnToTarget(): void {
  const message = document.querySelector<HTMLElement>('.message[aria-current="true"]');
  message?.scrollIntoView({ block: 'start' });
  message?.focus({ preventScroll: true });
}

/**
 * Brings the message that the URL points at into view, at its first mark. Images above it load later and push it down, so
 * it is held there until the reader moves.
 */
export function useTarget(isTarget: boolean, find: string | undefined): RefObject<HTMLElement | null> {
  const element = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    const message = element.current;
    if (!isTarget || !message) return undefined;
    const holding = holdScroll(() => {
      if (isReturning()) return;
      const mark = message.querySelector('mark');
      if (!isInView(mark ?? message)) message.scrollIntoView({ block: 'start' });
      if (mark && !isInView(mark)) mark.scrollIntoView({ block: 'center' });
    });
    message.focus({ preventScroll: true });
    return () => holding.abort();
  }, [isTarget, find]);
  return element;
}
