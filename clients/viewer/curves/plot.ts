// Lines as uPlot takes them.

import uPlot from 'uplot';
import type { Zoom } from '../selection.ts';
import type { Mark } from './abandoned.ts';
import { isAbandoned, type Line, smoothed } from './lines.ts';

export interface Plot {
  readonly lines: readonly Line[];
  readonly marks?: readonly Mark[];
  readonly isShare?: boolean;
  /** The steps across the chart. */
  readonly span: Zoom;
  readonly smoothing: number;
  readonly format: (value: number | null) => string;
}

export const DASHES = [[], [6, 4], [2, 3], [9, 3, 2, 3]];
export const ABANDONED_ALPHA = 0.55;
/** A mean of fewer rollouts than this, in a step that has more, is drawn as a ring. */
const FEW_ROLLOUTS = 10;
const WHOLE_STEPS = Array.from({ length: 10 }, (_, power) => [1, 2, 5].map((digit) => digit * 10 ** power)).flat();
const NO_POINTS = { points: { show: false } };

/** The stylesheet's colour of that name, when the chart is drawn. Only an element can resolve its light-dark(). */
const colour =
  (name: string) =>
  ({ root }: uPlot): string => {
    root.style.color = `var(--${name})`;
    return getComputedStyle(root).color;
  };

/** uPlot asks once before it has any labels. */
const widthOfTicks = (_: uPlot, labels: string[] | null): number =>
  Math.max(38, ...(labels ?? []).map(({ length }) => 12 + 7 * length));

/** Ticks are at least this many pixels apart, and a large chart gets no more than eight or so. */
const spaced =
  (least: number): uPlot.Axis.Space =>
  (_chart, _axis, _min, _max, length) =>
    Math.max(least, length / 8);

/** A value between two gaps is part of no line, so it gets a point even where the others have no room for one. */
const lonePoints: uPlot.Series.Points.Filter = ({ data }, series, showsAll) => {
  if (showsAll) return null;
  const own = Array.from(data[series] ?? [], (value, at) => ({ value, at })).filter(({ value }) => value !== undefined);
  const lone = own.filter(
    ({ value }, nth) => value !== null && own[nth - 1]?.value == null && own[nth + 1]?.value == null,
  );
  return lone.map(({ at }) => at);
};

type Stroke = readonly [line: Line, values: readonly (number | null)[], series: uPlot.Series];

/** Under a smoothed line, the values themselves show faintly. */
function strokesOf(line: Line, smoothing: number): Stroke[] {
  const stroke = colour(`series-${line.colour}`);
  const dash = DASHES[(line.dash ?? 0) % DASHES.length]?.map((length) => length * devicePixelRatio);
  const points = { size: 5, space: 28, fill: stroke, filter: lonePoints };
  const alpha = isAbandoned(line) ? ABANDONED_ALPHA : 1;
  const main: Stroke = [line, smoothed(line.values, smoothing), { stroke, dash, width: 2, alpha, points }];
  const raw: Stroke = [line, line.values, { stroke, width: 1, alpha: 0.25, ...NO_POINTS }];
  const thin = line.bases?.map(([count, among], at) =>
    count < Math.min(among, FEW_ROLLOUTS) ? (line.values[at] ?? null) : null,
  );
  const ring = { show: true, size: 7, width: 1.5, stroke, fill: colour('card') };
  const rings: Stroke[] = thin ? [[line, thin, { stroke, alpha, paths: () => null, points: ring }]] : [];
  return [...(smoothing > 0 && !isAbandoned(line) ? [raw] : []), main, ...rings];
}

export function drawingOf(plot: Plot): { data: uPlot.AlignedData; options: Omit<uPlot.Options, 'width' | 'height'> } {
  const { lines, isShare, span, smoothing, format } = plot;
  const banded = lines.find(({ band }) => band);
  const edges = [0, 1].flatMap((side): Stroke[] => {
    const values = banded?.band?.map((ends) => ends?.[side] ?? null) ?? [];
    return banded ? [[banded, smoothed(values, smoothing), { width: 0, ...NO_POINTS }]] : [];
  });
  const strokes = [...edges, ...lines.toReversed().flatMap((line) => strokesOf(line, smoothing))];
  const axis = { stroke: colour('muted'), font: '11px system-ui, sans-serif', ticks: { show: false } };
  const shareRange: uPlot.Range.Function = (_, _least, most) => [0, Math.min(1, most * 1.1) || 1];
  return {
    data: uPlot.join(strokes.map(([{ steps }, values]) => [[...steps], [...values]])),
    options: {
      padding: [8, 10, 0, 0],
      series: [{}, ...strokes.map(([, , series]) => series)],
      bands: banded ? [{ series: [2, 1], fill: colour('band') }] : [],
      scales: { x: { time: false, range: [...span] }, y: isShare ? { range: shareRange } : {} },
      legend: { show: false },
      axes: [
        { ...axis, size: 24, space: spaced(42), incrs: WHOLE_STEPS, grid: { show: false } },
        {
          ...axis,
          size: widthOfTicks,
          space: spaced(20),
          grid: { stroke: colour('line'), width: 1 },
          values: (_, ticks) => ticks.map(format),
        },
      ],
    },
  };
}
