import type { Tokenizer } from '@huggingface/tokenizers';
import type { VNode } from 'preact';
import { useMemo, useRef, useState } from 'preact/hooks';
import { count, decimal } from '../../format.ts';
import { Button } from '../../parts/controls.tsx';
import type { Measure } from './measures.ts';
import { pageAround } from './pages.ts';
import { piecesOf } from './pieces.ts';
import { leastLikely, type Series } from './series.ts';
import { Strip } from './strip.tsx';
import { labelOf, SeriesFacts, TokenFacts } from './token-facts.tsx';
import { TokenText } from './token-text.tsx';

const [RANKED, LISTED] = [100, 5];

interface ReaderProps {
  readonly series: Series;
  readonly measure: Measure | undefined;
  readonly tokenizer: Tokenizer | null;
}

/** One side of a record's tokens, with one of them chosen. */
export function TokenReader({ series, measure, tokenizer }: ReaderProps): VNode {
  const { ids, logprobs, length } = series;
  // Only a token that was chosen for being unlikely has a rank, so that from any other the walk begins at the least likely.
  const [{ chosen, rank }, setChoice] = useState<{ chosen: number; rank?: number }>({ chosen: 0 });
  const [pointed, point] = useState<number>();
  const box = useRef<HTMLDivElement>(null);
  const choose = (index: number, itsRank?: number): void => {
    setChoice({ chosen: index, rank: itsRank });
    point(undefined);
    box.current?.focus({ preventScroll: true });
  };
  const { from, until } = useMemo(() => pageAround(tokenizer, series, chosen), [tokenizer, series, chosen]);
  const pieces = useMemo(() => piecesOf(tokenizer, ids, from, until), [tokenizer, ids, from, until]);
  const ranking = useMemo(() => leastLikely(series, RANKED), [series]);
  const summary = useMemo(() => {
    const unknown = tokenizer ? ids.filter((id) => tokenizer.id_to_token(id) === undefined).length : 0;
    const labels = ranking
      .slice(0, LISTED)
      .map((at) => [at, labelOf(piecesOf(tokenizer, ids, at, at + 1)[0])] as const);
    return (
      <>
        <SeriesFacts series={series} unknown={unknown} />
        {labels.length > 0 && (
          <div class="least-likely row">
            <span class="muted">Least likely</span>
            {labels.map(([at, label], nth) => (
              <button key={at} type="button" title={`Token ${count(at)}`} onClick={() => choose(at, nth)}>
                <code>{label}</code> {decimal(logprobs[at])}
              </button>
            ))}
          </div>
        )}
      </>
    );
  }, [series, tokenizer]);
  const strip = useMemo(
    () => measure && <Strip series={series} measure={measure} chosen={chosen} choose={choose} />,
    [measure, chosen],
  );
  const at = pointed ?? chosen;
  return (
    <>
      {summary}
      {strip}
      <TokenText {...{ box, series, pieces, measure, chosen, choose, point, ranking, rank }} />
      <TokenFacts series={series} measure={measure} at={at} piece={pieces.find((piece) => piece.until > at)} />
      {until - from < length && (
        <div class="pager">
          <span>
            Tokens {count(from)}–{count(until - 1)} of {count(length)}
          </span>
          <Button
            label="Earlier"
            disabled={from === 0}
            onClick={() => choose(pageAround(tokenizer, series, from - 1).from)}
          />
          <Button label="Later" disabled={until === length} onClick={() => choose(until)} />
        </div>
      )}
    </>
  );
}
