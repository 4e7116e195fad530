import type { VNode } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import uPlot from 'uplot';
import { rangeOf } from '../../../lib/base/lists.ts';
import { decimal, percent } from '../format.ts';
import { go, place, restarted } from '../place.ts';
import { type Zoom, zoomOf } from '../selection.ts';
import type { Mark } from './abandoned.ts';
import { type Destination, Legend } from './legend.tsx';
import { type Line, smoothed } from './lines.ts';
import { drawingOf, type Plot } from './plot.ts';

/** The wait that tells a click from the first half of a double one. */
const CLICK_MS = 250;
/** How close a click must come to a line to mean that one, and not the first. */
const NEAR_PIXELS = 10;

interface ChartProps {
  readonly title: string;
  readonly hint?: string;
  /** Drawn again when this is another list. */
  readonly lines: readonly Line[];
  readonly marks?: readonly Mark[];
  /** The steps that it spans when it is not zoomed. */
  readonly whole: Zoom;
  readonly isShare?: boolean;
  /** A large chart's legend also names the lines. */
  readonly isLarge?: boolean;
  readonly to: Destination;
}

export const smoothingOf = (): number => Math.min(0.99, Math.max(0, Number(place.params.smooth) || 0));

/** Lines by step. All charts of a page share their cursor, and the zoom and smoothing that its URL holds. */
export function Chart({ title, hint, lines, marks, whole, isShare, isLarge, to }: ChartProps): VNode {
  const [span, smoothing] = [zoomOf() ?? whole, smoothingOf()];
  const plot = useMemo(
    (): Plot => ({ lines, marks, isShare, span, smoothing, format: isShare ? percent : decimal }),
    [lines, ...span, smoothing],
  );
  const [pointedAt, setPointedAt] = useState<number>();
  const box = useRef<HTMLDivElement>(null);
  const latest = useRef(to);
  latest.current = to;
  const open = (step: number, line: Line): void => go(latest.current(step, line));
  useLayoutEffect(() => draw(box.current as HTMLDivElement, plot, open, setPointedAt), [plot]);
  return (
    <section class={isLarge ? 'card chart stack large' : 'card chart stack'} aria-label={title}>
      <h2 class={hint && 'clipped'}>
        {title} <small>{hint}</small>
      </h2>
      <div ref={box} class="canvas" role="img" aria-label={`${title} by step`} />
      <Legend plot={plot} pointedAt={pointedAt} hasNames={isLarge} to={to} />
    </section>
  );
}

function zoomTo(zoom?: Zoom): void {
  if (zoom?.join('..') !== place.params.zoom) go(restarted({ zoom: zoom?.join('..') }));
}

/** Fills the element, until the function that it answers is called. */
function draw(
  element: HTMLElement,
  plot: Plot,
  onPick: (step: number, line: Line) => void,
  onPoint: (step?: number) => void,
): () => void {
  if (plot.lines.length === 0) return () => {};
  const { data, options } = drawingOf(plot);
  const size = (): { width: number; height: number } => ({ width: element.clientWidth, height: element.clientHeight });
  let wasDragged = false;
  const onSelect = (self: uPlot): void => {
    const { left, width } = self.select;
    wasDragged = width > 0;
    const [first, last] = [left, left + width].map((at) => Math.round(self.posToVal(at, 'x'))) as [number, number];
    self.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    if (first < last) zoomTo([first, last]);
  };
  const cursor: uPlot.Cursor = {
    y: false,
    points: { show: false },
    // Left to itself, uPlot stops a click that slipped by a pixel, or lies on the first or the last step.
    drag: { setScale: false, dist: 4, click: () => {} },
    sync: { key: 'steps', filters: { pub: (type) => type === 'mousemove' } },
  };
  const onCursor = ({ cursor: { idx } }: uPlot): void => onPoint(idx == null ? undefined : data[0][idx]);
  const hooks = { setSelect: [onSelect], setCursor: [onCursor] };
  const chart = new uPlot({ ...options, ...size(), cursor, hooks }, data, element);
  chart.over.append(...markElements(plot));
  chart.over.addEventListener('mousedown', () => {
    wasDragged = false;
  });
  let timer: ReturnType<typeof setTimeout> | undefined;
  chart.over.addEventListener('click', ({ offsetX, offsetY, detail }) => {
    if (wasDragged) return;
    clearTimeout(timer);
    const step = data[0][chart.posToIdx(offsetX)];
    if (detail > 1) zoomTo();
    else if (step !== undefined) timer = setTimeout(() => onPick(step, lineAt(chart, plot, step, offsetY)), CLICK_MS);
  });
  const resizes = new ResizeObserver(() => chart.setSize(size()));
  resizes.observe(element);
  const scheme = matchMedia('(prefers-color-scheme: dark)');
  scheme.onchange = () => chart.redraw();
  return () => {
    clearTimeout(timer);
    scheme.onchange = null;
    resizes.disconnect();
    chart.destroy();
  };
}

/** The nearest line to a click, if one is near, or else the first that has the step. */
function lineAt(chart: uPlot, { lines, smoothing }: Plot, step: number, top: number): Line {
  const distanceOf = ({ steps, values }: Line): number => {
    const value = smoothed(values, smoothing)[steps.indexOf(step)];
    return value == null ? NEAR_PIXELS : Math.min(NEAR_PIXELS, Math.abs(chart.valToPos(value, 'y') - top));
  };
  return lines.filter(({ steps }) => steps.includes(step)).sort((a, b) => distanceOf(a) - distanceOf(b))[0] as Line;
}

const markElements = ({ marks = [], span: [first, last] }: Plot): HTMLElement[] =>
  marks
    .filter(({ step }) => step >= first && step <= last)
    .map(({ step, label }) => {
      const [element, share] = [document.createElement('div'), (step - first) / (last - first)];
      element.className = share > 0.8 ? 'attempt-mark late' : 'attempt-mark';
      element.style.left = `${100 * share}%`;
      element.appendChild(document.createElement('small')).textContent = label;
      return element;
    });

/** The steps that these rows span. One step is put in the middle. */
export function spanOf(rows: readonly { readonly key: number | null }[]): Zoom {
  const [first, last] = rangeOf(rows.map(({ key }) => key ?? undefined)) ?? [0, 0];
  return first < last ? [first, last] : [first - 1, last + 1];
}
