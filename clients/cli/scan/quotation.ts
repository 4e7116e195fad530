// A transcript is data. With every "<" escaped, nothing in it can close its quotation, or spell one of the tokens that end
// a turn in the judge's chat template, such as <|im_end|>. Some templates have tokens in square brackets instead.

import type { Passage } from './passages.ts';

const UNSAFE = /<|\[(?=\/?[A-Z_]{3,32}\]|[gs]MASK\])|&(?=lt;|amp;|#91;)/g;
const ESCAPES: Readonly<Record<string, string>> = { '<': '&lt;', '[': '&#91;', '&': '&amp;' };
const MAX_NAME_CHARS = 64;

/** A passage, or a stretch of one that is too long for a part. */
export interface Piece extends Passage {
  readonly piece?: 'first' | 'middle' | 'last';
}

export const escaped = (text: string): string => text.replace(UNSAFE, (sign) => ESCAPES[sign] as string);

const attribute = (value: unknown): string =>
  escaped(String(value).slice(0, MAX_NAME_CHARS).toWellFormed()).replace(/[">\p{Cc}]/gu, ' ');

export function openingTag({ number, role, tool, after, kind, piece }: Piece): string {
  const set = Object.entries({ number, role, tool, after, kind, piece }).filter(([, value]) => value !== undefined);
  return `<message ${set.map(([name, value]) => `${name}="${attribute(value)}"`).join(' ')}>\n`;
}

export const CLOSING_TAG = '\n</message>\n';

export const quoted = (piece: Piece): string => openingTag(piece) + escaped(piece.text) + CLOSING_TAG;
