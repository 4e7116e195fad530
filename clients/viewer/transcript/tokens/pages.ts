import type { Tokenizer } from '@huggingface/tokenizers';
import type { Range } from '../matcher.ts';
import { piecesOf } from './pieces.ts';
import type { Series } from './series.ts';

/** About this many tokens are drawn at a time. */
const PAGE_SIZE = 2000;

/** The page that has this token. A character whose tokens would lie on two pages opens the later one. */
export function pageAround(tokenizer: Tokenizer | null, { ids, length }: Series, token: number): Range {
  const startOf = (page: number): number => {
    const first = page * PAGE_SIZE;
    return first >= length ? length : (piecesOf(tokenizer, ids, first, first + 1)[0]?.from ?? first);
  };
  const next = Math.floor(token / PAGE_SIZE) + 1;
  const page = token < startOf(next) ? next - 1 : next;
  return { from: startOf(page), until: startOf(page + 1) };
}
