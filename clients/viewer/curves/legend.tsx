import type { VNode } from 'preact';
import type { Line } from './lines.ts';
import { DASHES, type Plot } from './plot.ts';

interface LegendProps {
  readonly plot: Plot;
  readonly pointedAt: number | undefined;
  readonly hasNames?: boolean;
}

/** Each line's own value, never the smoothed one. With the pointer elsewhere it is at the first line's last step in view. */
export function Legend({ plot: { lines, span, format }, pointedAt, hasNames }: LegendProps): VNode {
  const step = pointedAt ?? lines[0]?.steps.findLast((one) => one >= span[0] && one <= span[1]);
  return (
    <div class="legend wrap">
      {step !== undefined && <span class="step">Step {step}</span>}
      {lines.map((line, nth) => {
        const at = line.steps.indexOf(step ?? Number.NaN);
        return (
          <span key={nth} class="entry line" title={line.label}>
            <Swatch line={line} />
            {hasNames && <span class="label clipped">{line.label}</span>}
            <b>{format(line.values[at] ?? null)}</b>
            {line.band?.[at] && <span>± {format(line.band[at][2])}</span>}
          </span>
        );
      })}
    </div>
  );
}

const Swatch = ({ line: { colour, dash = 0, isFaint } }: { line: Line }): VNode => (
  <svg width="16" height="8" aria-hidden="true">
    <path
      d="M0 4h16"
      stroke={`var(--series-${colour})`}
      stroke-width="2.5"
      stroke-dasharray={DASHES[dash % DASHES.length]?.join(' ')}
      opacity={isFaint ? 0.3 : 1}
    />
  </svg>
);
