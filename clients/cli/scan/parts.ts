// A transcript that is too long for one request is read in parts, which between them hold all of it.

import { sum } from '../../../lib/base/lists.ts';
import { isPrompt, type Passage } from './passages.ts';
import type { Piece } from './quotation.ts';

/** What a message's tags count for. An image counts for about its tokens, or else for its share of a request's bytes. */
const [TAG_CHARS, IMAGE_CHARS, IMAGE_BYTES_PER_CHAR] = [64, 4000, 100];
/** So that a phrase on a cut is whole in one of the pieces. */
const OVERLAP_CHARS = 100;

export const MIN_PART_CHARS = 1000;

const charsIn = ({ text, image }: Passage): number =>
  TAG_CHARS + (image ? Math.max(IMAGE_CHARS, image.bytes / IMAGE_BYTES_PER_CHAR) : text.length);

export const sizeOf = (pieces: readonly Piece[]): number => sum(pieces, charsIn);

/** The next part, which is never empty, and what is left after it. A passage is cut only if no part could hold it. */
export function takePart(unread: readonly Piece[], maxChars: number): [part: Piece[], rest: Piece[]] {
  let room = maxChars;
  for (const [nth, next] of unread.entries()) {
    const chars = charsIn(next);
    if (chars <= room || (next.image && nth === 0)) room -= chars;
    else if (next.image || chars <= maxChars || room < maxChars / 2) return [unread.slice(0, nth), unread.slice(nth)];
    else {
      const [head, tail] = cut(next, Math.floor(room) - TAG_CHARS);
      return [
        [...unread.slice(0, nth), head],
        [tail, ...unread.slice(nth + 1)],
      ];
    }
  }
  return [[...unread], []];
}

function cut(whole: Piece, at: number): [Piece, Piece] {
  const { text } = whole;
  const between = (index: number): number => index - Number(/[\udc00-\udfff]/.test(text[index] ?? ''));
  return [
    { ...whole, text: text.slice(0, between(at)), piece: whole.piece ? 'middle' : 'first' },
    { ...whole, text: text.slice(between(at - OVERLAP_CHARS)), piece: 'last' },
  ];
}

/** The end of the prompt, as much of it as fits and has been read, to remind the judge of the task. */
export function taskOf(passages: readonly Passage[], next: Piece, maxChars: number): Passage[] {
  const end = passages.findIndex((passage) => !isPrompt(passage) || passage.number >= next.number);
  let room = maxChars;
  const fits = (passage: Passage): boolean => {
    if (passage.image || charsIn(passage) > room) return false;
    room -= charsIn(passage);
    return true;
  };
  return passages.slice(0, end).reverse().filter(fits).reverse();
}
