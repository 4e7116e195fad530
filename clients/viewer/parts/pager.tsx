import type { VNode } from 'preact';
import { count } from '../format.ts';
import { changed, type Params, place } from '../place.ts';

interface Page<T> {
  readonly items: T[];
  /** From 1. */
  readonly number: number;
  readonly size: number;
  readonly total: number;
}

/** The page that a URL's text asks for, or the nearest that there is. */
export function pageOf<T>(
  all: readonly T[],
  size: number,
  wanted: string | number | undefined = place.params.page,
): Page<T> {
  const number = Math.max(1, Math.min(Math.floor(Number(wanted)) || 1, Math.ceil(all.length / size)));
  return { items: all.slice((number - 1) * size, number * size), number, size, total: all.length };
}

/** `keeping` is what its links must say, once they no longer point at a message. */
export function Pager({
  page: { number, size, total },
  keeping,
}: {
  page: Page<unknown>;
  keeping?: Params;
}): VNode | null {
  const last = Math.ceil(total / size);
  const to = (page: number): string | false =>
    page !== number && page >= 1 && page <= last && changed({ ...keeping, page, at: null });
  const label = `${count((number - 1) * size + 1)}–${count(Math.min(total, number * size))} of ${count(total)}`;
  return <Turns label={label} first={to(1)} previous={to(number - 1)} next={to(number + 1)} last={to(last)} />;
}

type Link = string | false | undefined;

/** The links of any pager. Nothing, if there is only one page. */
export function Turns(to: { label?: string; first: Link; previous: Link; next: Link; last?: Link }): VNode | null {
  if (!to.first && !to.next) return null;
  return (
    <nav class="pager" aria-label="Pages">
      {to.label && <span>{to.label}</span>}
      <Turn to={to.first} label="First" />
      <Turn to={to.previous} label="Previous" shortcut="[" />
      <Turn to={to.next} label="Next" shortcut="]" />
      {to.last !== undefined && <Turn to={to.last} label="Last" />}
    </nav>
  );
}

export function Turn({ to, label, shortcut }: { to: Link; label: string; shortcut?: string }): VNode {
  if (!to) return <span class="button off">{label}</span>;
  return (
    <a class="button" href={to} data-key={shortcut}>
      {label}
    </a>
  );
}
