import type { VNode } from 'preact';
import { count, decimal, percent } from '../../format.ts';
import { Facts } from '../../parts/controls.tsx';
import { isOdd, type Measure } from './measures.ts';
import type { Piece } from './pieces.ts';
import { countedLogprobs, type Series, type Values } from './series.ts';

/** Quoted, so that white space shows. */
export const labelOf = (piece: Piece | undefined): string =>
  !piece || piece.isId ? (piece?.text ?? '') : JSON.stringify(piece.text);

const spelt = (value: number | null | undefined): string | false =>
  value !== undefined && (value === null ? 'null' : decimal(value));

interface TokenProps {
  readonly series: Series;
  readonly measure: Measure | undefined;
  readonly at: number;
  readonly piece: Piece | undefined;
}

/** All that is known of one token. */
export function TokenFacts({ series, measure, at, piece }: TokenProps): VNode {
  const { ids, logprobs, refs, advantages, mask } = series;
  const logprob = logprobs[at];
  const parts = piece ? piece.until - piece.from : 1;
  const chance =
    typeof logprob === 'number' && logprob <= 0 && !isOdd(logprob) ? ` (${percent(Math.exp(logprob))})` : '';
  return (
    <div class="token-facts" aria-live="polite">
      <Facts
        of={{
          Token: count(at),
          Text: piece && !piece.isId && (
            <>
              <code>{labelOf(piece)}</code>{' '}
              {parts > 1 && (
                <small>
                  part {at - piece.from + 1} of {parts}
                </small>
              )}
            </>
          ),
          Id: ids[at],
          Logprob: logprob !== undefined && `${spelt(logprob)}${chance}`,
          Ref: spelt(refs[at]),
          Advantage: spelt(advantages[at]),
          ...(measure?.isAttached && { [measure.label]: spelt(measure.values[at]) }),
          'In the loss': mask[at] !== undefined && (mask[at] ? 'yes' : 'no'),
        }}
      />
    </div>
  );
}

/** What holds for all the tokens, and what is amiss with them. */
export function SeriesFacts({ series, unknown }: { series: Series; unknown: number }): VNode {
  const { ids, logprobs, refs, advantages, mask } = series;
  const isMasked = mask.includes(0) && mask.some(Boolean);
  const counted = countedLogprobs(series).filter((value): value is number => Number.isFinite(value));
  const lists = Object.entries({ ids, logprobs, ref: refs, advantages, mask }).filter(([, list]) => list.length > 0);
  const warn = (text: string | false): VNode | null => (text ? <span class="warning">{text}</span> : null);
  return (
    <Facts
      of={{
        [`Mean ${logprobs.some(isOdd) ? 'finite ' : ''}logprob${isMasked ? ' in the loss' : ''}`]:
          counted.length > 0 && decimal(counted.reduce((sum, value) => sum + value) / counted.length),
        'In the loss': mask.length > 0 && `${count(mask.filter(Boolean).length)} of ${count(mask.length)}`,
        'Logprobs not finite': warn(oddIn(logprobs)),
        'Ref not finite': warn(oddIn(refs)),
        'Advantages not finite': warn(oddIn(advantages)),
        'Lengths differ': warn(
          lists.some(([, list]) => list.length !== series.length) &&
            lists.map(([name, list]) => `${name} ${count(list.length)}`).join(', '),
        ),
        'Not in the tokenizer': warn(unknown > 0 && `${count(unknown)} of the ids, so it may be another model's`),
      }}
    />
  );
}

/** Such as `2 NaN, 1 null`. */
function oddIn(values: Values): string {
  return [...Map.groupBy(values.filter(isOdd), String)]
    .map(([name, { length }]) => `${count(length)} ${name}`)
    .join(', ');
}
