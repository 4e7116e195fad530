import { createContext, type VNode } from 'preact';
import { useContext, useMemo, useState } from 'preact/hooks';
import { count } from '../format.ts';
import { Button } from '../parts/controls.tsx';
import { MarkedPart } from './marked.tsx';
import type { Range } from './matcher.ts';
import { marking } from './search.ts';
import { type Readable, readableOf } from './terminal-text.ts';

const [FOLDED_CHARS, FOLDED_LINES] = [900, 14];
/** A browser lays out this much text without a pause. */
const CHARS_PER_CLICK = 100_000;
/** A fold that hides a line or two is only in the way. */
const LEAST_HIDDEN = 200;

/** Whether the texts within start out open, as those of a message do that a citation has led to. */
export const Unfolded = createContext(false);

/** Text of any length, open as far as a search's hits. What is folded away is not in the page at all. */
export function Folded({ text: raw, mono, quoted }: { text: string; mono?: boolean; quoted?: boolean }): VNode {
  const matcher = marking();
  const readable = useMemo(() => readableOf(raw, matcher), [raw, matcher]);
  const [opened, setOpened] = useState<{ of: Readable; range: Range }>();
  const isUnfolded = useContext(Unfolded);
  const { length } = readable.text;
  const range = opened?.of === readable ? opened.range : firstShown(readable, isUnfolded);
  const open = (from: number, until: number): void => setOpened({ of: readable, range: { from, until } });
  const [earlier, later] = [range.from, length - range.until];
  const body = <MarkedPart of={readable} within={range} />;
  // One button both unfolds and folds, so that it keeps the focus.
  const canFold = opened?.of === readable && later === 0;
  const toggle = (event: Event): void => {
    if (!canFold) {
      open(range.from, Math.min(length, range.until + CHARS_PER_CLICK));
      return;
    }
    setOpened(undefined);
    const button = event.currentTarget as HTMLElement;
    requestAnimationFrame(() => button.scrollIntoView({ block: 'nearest' }));
  };
  return (
    <div>
      {earlier > 0 && (
        <Button
          label={`Show earlier (${count(earlier)} characters)`}
          class="link"
          onClick={() => open(Math.max(0, earlier - CHARS_PER_CLICK), range.until)}
        />
      )}
      <div class={mono ? 'text mono' : 'text'}>
        {earlier > 0 && '…'}
        {quoted ? <q>{body}</q> : body}
        {later > 0 && '…'}
      </div>
      {(later > 0 || canFold) && (
        <Button label={canFold ? 'Fold' : `Show more (${count(later)} characters)`} class="link" onClick={toggle} />
      )}
    </div>
  );
}

function firstShown({ text, hits }: Readable, isUnfolded: boolean): Range {
  const firstHit = hits[0]?.from ?? 0;
  const from = firstHit < CHARS_PER_CLICK / 2 ? 0 : firstHit - FOLDED_CHARS;
  const head = text.slice(0, FOLDED_CHARS).split('\n', FOLDED_LINES).join('\n').trimEnd().length;
  const pastHits = hits.length > 0 ? (hits.at(-1)?.until ?? 0) + LEAST_HIDDEN : 0;
  const until = Math.min(from + CHARS_PER_CLICK, isUnfolded ? text.length : Math.max(head, pastHits));
  return { from, until: text.length - until < LEAST_HIDDEN ? text.length : until };
}
