import type { VNode } from 'preact';
import { count, counted } from '../format.ts';
import { isAbandoned, type Line } from './lines.ts';
import type { Basis } from './measures.ts';
import { ABANDONED_ALPHA, DASHES, type Plot } from './plot.ts';

/** Where a point of a line leads. */
export type Destination = (step: number, line: Line) => string;

interface LegendProps {
  readonly plot: Plot;
  readonly pointedAt: number | undefined;
  readonly hasNames?: boolean;
  readonly to: Destination;
}

/** Each line's own value, never the smoothed one. With the pointer elsewhere it is at the first line's last step in view. */
export function Legend({ plot: { lines, span, format }, pointedAt, hasNames, to }: LegendProps): VNode {
  const step = pointedAt ?? lines[0]?.steps.findLast((one) => one >= span[0] && one <= span[1]);
  return (
    <div class="legend wrap">
      {step !== undefined && <span class="step">Step {step}</span>}
      {lines.map((line, nth) => {
        const at = line.steps.indexOf(step ?? Number.NaN);
        if (at < 0 && !hasNames && isAbandoned(line)) return null;
        const [std, basis] = [line.band?.[at]?.[2], line.bases?.[at]];
        // An attempt that has no point here still leads to its rollouts.
        const target = to(line.steps.at(at) as number, line);
        return (
          <a key={nth} class="entry line" href={target} title={line.label}>
            <Swatch line={line} />
            {hasNames && <span class="label clipped">{line.label}</span>}
            <b>{format(line.values[at] ?? null)}</b>
            {std !== undefined && <span>± {format(std)}</span>}
            {basis && <span class="basis">{spelt(basis)}</span>}
          </a>
        );
      })}
    </div>
  );
}

const spelt = ([some, among]: Basis): string =>
  some === among ? `from ${counted(among, 'rollout')}` : `from ${count(some)} of ${count(among)}`;

const Swatch = ({ line }: { line: Line }): VNode => (
  <svg width="16" height="8" aria-hidden="true">
    <path
      d="M0 4h16"
      stroke={`var(--series-${line.colour})`}
      stroke-width="2.5"
      stroke-dasharray={DASHES[(line.dash ?? 0) % DASHES.length]?.join(' ')}
      opacity={isAbandoned(line) ? ABANDONED_ALPHA : 1}
    />
  </svg>
);
