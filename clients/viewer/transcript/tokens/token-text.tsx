import type { RefObject, VNode } from 'preact';
import { useEffect, useMemo } from 'preact/hooks';
import { withPictures } from '../terminal-text.ts';
import { isOdd, type Measure, mostTelling } from './measures.ts';
import type { Piece } from './pieces.ts';
import type { Series } from './series.ts';

interface TokenTextProps {
  readonly box: RefObject<HTMLDivElement | null>;
  readonly series: Series;
  readonly pieces: readonly Piece[];
  readonly measure: Measure | undefined;
  readonly chosen: number;
  readonly choose: (index: number, rank?: number) => void;
  readonly point: (index: number | undefined) => void;
  /** The least likely tokens, which `l` walks. */
  readonly ranking: readonly number[];
  /** How far that walk has come. */
  readonly rank: number | undefined;
}

/** Tokens as running text, each on the colour of its value. It is one stop for the Tab key, and arrows move within it. */
export function TokenText(props: TokenTextProps): VNode {
  const { box, series, pieces, measure, chosen, choose, point, ranking, rank } = props;
  const spans = useMemo(
    () =>
      pieces.map(({ from, until, text, isId }) => {
        const at = mostTelling(measure?.values ?? [], from, until);
        const value = measure?.values[at];
        const shade = isOdd(value) ? 'odd' : Number(value) > 0 ? 'above' : 'below';
        const level = isOdd(value) ? 0 : Math.min(1, Math.abs(value ?? 0) / (measure?.full ?? 1));
        const classes = [
          shade,
          isId && 'as-id',
          series.mask[at] === 0 && 'masked',
          from <= chosen && chosen < until && 'chosen',
        ];
        return (
          <span
            key={from}
            class={classes.filter(Boolean).join(' ')}
            style={{ '--level': level.toFixed(2) }}
            data-at={at}
          >
            {withPictures(text).replaceAll('\r', '␍').replaceAll('\n', '↵\n')}
          </span>
        );
      }),
    [pieces, measure, chosen],
  );
  useEffect(() => {
    const [frame, token] = [box.current, box.current?.querySelector<HTMLElement>('.chosen')];
    if (!frame || !token) return;
    // Only the box scrolls, so that the controls stay under the pointer.
    const top = token.offsetTop - frame.scrollTop;
    if (top < 0 || top > frame.clientHeight - 24) frame.scrollTop = token.offsetTop - frame.clientHeight / 2;
  }, [pieces, chosen]);

  const indexAt = ({ target }: Event): number | undefined => {
    const at = (target as HTMLElement).dataset.at;
    return at === undefined ? undefined : Number(at);
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    const ranks: Record<string, number | undefined> = {
      l: ((rank ?? -1) + 1) % ranking.length,
      L: (rank || ranking.length) - 1,
    };
    const moves: Record<string, number | undefined> = {
      ArrowLeft: chosen - 1,
      ArrowRight: chosen + 1,
      PageUp: chosen - 100,
      PageDown: chosen + 100,
      Home: 0,
      End: series.length - 1,
    };
    const nextRank = ranks[event.key];
    const next = nextRank === undefined ? moves[event.key] : ranking[nextRank];
    if (next === undefined || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    choose(Math.max(0, Math.min(series.length - 1, next)), nextRank);
  };
  return (
    <div
      ref={box}
      class="token-text mono"
      role="slider"
      tabIndex={0}
      aria-label="Token"
      aria-valuemin={0}
      aria-valuemax={series.length - 1}
      aria-valuenow={chosen}
      onKeyDown={onKeyDown}
      onClick={(event) => choose(indexAt(event) ?? chosen)}
      onPointerMove={(event) => point(indexAt(event))}
      onPointerLeave={() => point(undefined)}
    >
      {spans}
    </div>
  );
}
