import type { ComponentChildren, VNode } from 'preact';
import type { Range } from './matcher.ts';
import { marking } from './search.ts';
import { type Readable, readableOf, withPictures } from './terminal-text.ts';

/** A text with the hits of the page's search marked, in a terminal's colours. */
export function Marked({ text }: { text: string }): VNode {
  const readable = readableOf(text, marking());
  return <MarkedPart of={readable} within={{ from: 0, until: readable.text.length }} />;
}

export function MarkedPart({ of: { text, hits, styles }, within }: { of: Readable; within: Range }): VNode {
  const plain = ({ from, until }: Range): string => withPictures(text.slice(from, until));
  const styled = (range: Range): ComponentChildren =>
    cut(range, styles, plain, (part, { classes }) => <span class={classes}>{plain(part)}</span>);
  return (
    <>
      {cut(within, hits, styled, (part) => (
        <mark>{plain(part)}</mark>
      ))}
    </>
  );
}

/** Draws `whole` in order: its parts that lie in one of `ranges`, and those between. */
function cut<R extends Range>(
  whole: Range,
  ranges: readonly R[],
  between: (part: Range) => ComponentChildren,
  inside: (part: Range, range: R) => ComponentChildren,
): ComponentChildren[] {
  const drawn: ComponentChildren[] = [];
  let at = whole.from;
  for (const range of ranges) {
    const [from, until] = [Math.max(range.from, at), Math.min(range.until, whole.until)];
    if (from >= until) continue;
    drawn.push(between({ from: at, until: from }), inside({ from, until }, range));
    at = until;
  }
  return [...drawn, between({ from: at, until: whole.until })];
}
