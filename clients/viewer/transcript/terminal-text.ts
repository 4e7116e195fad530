// biome-ignore-all lint/suspicious/noControlCharactersInRegex: control characters are this file's subject.

import Anser from 'anser';
import { mayHaveCodes, stripCodes, TERMINAL_CODES } from '../../../lib/record/terminal-codes.ts';
import type { Matcher, Range } from './matcher.ts';

export interface Styled extends Range {
  readonly classes: string;
}

/** A text as it is shown, and where a search hits in it. */
export interface Readable {
  readonly text: string;
  readonly styles: readonly Styled[];
  readonly hits: readonly Range[];
}

const ESCAPES = new RegExp(`${TERMINAL_CODES.source}|\x1b`, 'g');

/** Stands a picture, such as ␛, for each control character that a browser would draw as a box. The length stays. */
export const withPictures = (text: string): string =>
  text.replace(/[\0-\x08\x0b\x0c\x0e-\x1f\x7f]/g, (char) =>
    char === '\x7f' ? '␡' : String.fromCharCode(0x2400 + char.charCodeAt(0)),
  );

/** A text for a list's row, which has no colours. */
export const withoutCodes = (raw: string): string => withPictures(stripCodes(raw));

/** The API also searches a text as it is stored. Where only that has a hit, the codes are shown. */
export function readableOf(raw: string, matcher: Matcher): Readable {
  const { text, styles } = readTerminalText(raw);
  const hits = matcher(text);
  const rawHits = hits.length === 0 && text !== raw ? matcher(raw) : [];
  return rawHits.length > 0 ? { text: raw, styles: [], hits: rawHits } : { text, styles, hits };
}

/** Takes a terminal's codes out of a text, and keeps its colours and bold. No code can hide any of the text. */
function readTerminalText(raw: string): { text: string; styles: Styled[] } {
  if (!mayHaveCodes(raw)) return { text: raw, styles: [] };
  // Anser knows only the codes with a bracket. What is no whole code stays in sight.
  const codes = raw.replace(ESCAPES, (code) => (code === '\x1b' ? '␛' : code[1] === '[' ? code : ''));
  const styles: Styled[] = [];
  let text = '';
  for (const { content, fg, decorations } of Anser.ansiToJson(codes, { use_classes: true, remove_empty: true })) {
    const classes = [fg?.replace('bright-', ''), decorations.includes('bold') && 'ansi-bold'].filter(Boolean).join(' ');
    if (classes) styles.push({ from: text.length, until: text.length + content.length, classes });
    text += content;
  }
  return { text, styles };
}
