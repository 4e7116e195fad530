import type { VNode } from 'preact';
import { decimal } from '../../format.ts';
import { isOdd, largestIn, type Measure, mostTelling } from './measures.ts';
import type { Series } from './series.ts';

const MOST_BARS = 200;

interface StripProps {
  readonly series: Series;
  readonly measure: Measure;
  readonly chosen: number;
  readonly choose: (index: number) => void;
}

/** A whole message at a glance. Where tokens share a bar it is the most extreme one's, so that none is averaged away. */
export function Strip({ series: { length, mask }, measure: { values, isSigned }, chosen, choose }: StripProps): VNode {
  const each = Math.ceil(length / MOST_BARS);
  const [largest, zero] = [largestIn(values, 0), isSigned ? 50 : 0];
  const finite = values.map((value) => (isOdd(value) ? 0 : value));
  const bars = Array.from({ length: Math.ceil(length / each) }, (_, x) => {
    const [from, until] = [x * each, Math.min(length, (x + 1) * each)];
    const at = mostTelling(finite, from, until);
    const value = finite[at] ?? 0;
    const height = (Math.abs(value) / largest) * (100 - zero);
    const odd = mostTelling(values, from, until);
    const isMasked = mask.length > from && !mask.slice(from, until).some(Boolean);
    return (
      <g key={x} onPointerUp={() => choose(isOdd(values[odd]) ? odd : at)}>
        <rect class={isMasked ? 'slot masked' : 'slot'} x={x} width={1} height={100} />
        {isOdd(values[odd]) && <rect class="odd" x={x + 0.1} width={0.8} height={100} />}
        <rect
          class={value > 0 ? 'above' : 'below'}
          x={x + 0.1}
          width={0.8}
          y={value > 0 && isSigned ? zero - height : zero}
          height={height}
        />
      </g>
    );
  });
  return (
    <div class="strip" aria-hidden>
      <svg viewBox={`0 0 ${bars.length} 100`} preserveAspectRatio="none" aria-hidden="true">
        {bars}
        <rect class="cursor" x={Math.floor(chosen / each)} width={1} height={100} />
      </svg>
      <div class="stack">
        <small>{isSigned ? decimal(largest) : 0}</small>
        <small>{decimal(-largest)}</small>
      </div>
    </div>
  );
}
