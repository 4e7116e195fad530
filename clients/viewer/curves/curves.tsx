import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { METRIC_PREFIX } from '../../../lib/record/rollout-fields.ts';
import { narrowed } from '../filter-text.ts';
import { count } from '../format.ts';
import { Button } from '../parts/controls.tsx';
import { Failure, Loaded } from '../parts/states.tsx';
import { changed, href, type Params } from '../place.ts';
import { type Abandoned, marksOf } from './abandoned.ts';
import { Chart, spanOf } from './chart.tsx';
import type { Destination } from './legend.tsx';
import { COLOURS, datasetsOf, linesOf, sourcesOf } from './lines.ts';
import { isWorthDrawing, type Measure, type Metric, metricsOf, OF_REWARDS } from './measures.ts';
import { type Run, wereRead } from './runs.ts';

const METRICS_AT_FIRST = 12;

interface CurvesProps {
  readonly runs: readonly Run[];
  readonly abandoned: Abandoned;
  /** The text of a filter that picks the page's rollouts. */
  readonly filter: string | undefined;
}

/** The reward, what goes beside it, and each metric. No chart, if no rollout has a step, with a reward or a metric. */
export function Curves({ runs, abandoned, filter }: CurvesProps): VNode {
  const [showsAll, setShowsAll] = useState(false);
  const { main, metrics, ...shared } = useMemo(() => {
    const sources = sourcesOf(wereRead(runs), abandoned.attempts.value ?? []);
    const rows = sources.flatMap((source) => source.rows);
    const chartOf = <One extends Measure>(measure: One) => ({ ...measure, lines: linesOf(sources, measure) });
    return {
      whole: spanOf(rows),
      marks: marksOf(abandoned),
      main: OF_REWARDS.filter((measure) => isWorthDrawing(measure, rows)).map(chartOf),
      metrics: metricsOf(rows).map(chartOf),
    };
  }, [runs, abandoned.attempts.value, abandoned.rewinds.length]);
  const opening =
    (view: string, params?: Params): Destination =>
    (step, { store, as_of, dataset }) =>
      href(view, { step, filter: narrowed(filter, 'dataset', dataset), ...params, ...(as_of && { as_of }) }, store);
  return (
    <>
      <LeftOut runs={runs} abandoned={abandoned} />
      <div class="charts quarters">
        {main.map((chart, nth) => (
          <Chart key={chart.title} {...shared} {...chart} isLarge={nth === 0} to={opening('groups')} />
        ))}
      </div>
      {metrics.length > 0 && (
        <div class="heading">
          <h2>
            Metrics <small>Means. Click a point for its rollouts. A ring marks one that rests on few</small>
          </h2>
          {metrics.length > METRICS_AT_FIRST && (
            <Button
              label={showsAll ? `Show the first ${METRICS_AT_FIRST}` : `Show all ${count(metrics.length)}`}
              class="link"
              aria-expanded={showsAll}
              onClick={() => setShowsAll(!showsAll)}
            />
          )}
        </div>
      )}
      <div class="charts metrics quarters">
        {metrics.slice(0, showsAll ? undefined : METRICS_AT_FIRST).map((chart) => (
          <Chart key={chart.title} {...shared} {...chart} to={opening('rollouts', listOf(chart))} />
        ))}
      </div>
    </>
  );
}

/** A label lists the rollouts that it flags. Any other metric lists all, the greatest first. */
const listOf = ({ title, isRate }: Metric): Params =>
  isRate ? { flagged: title } : { sort_by: `-${METRIC_PREFIX}${title}` };

/** What the charts do not show, or not yet. */
function LeftOut({ runs, abandoned }: Pick<CurvesProps, 'runs' | 'abandoned'>): VNode {
  const datasets = datasetsOf(runs).length;
  return (
    <>
      {runs.map(
        ({ name, failure }) => failure && <Failure key={name}>{`Not compared with ${name}. ${failure}`}</Failure>,
      )}
      <Loaded from={abandoned.attempts} doing="Reading the abandoned attempt" />
      {abandoned.isHeldBack && (
        <p class="note">
          A rewind has hidden a long attempt. <a href={changed({ abandoned: 1 })}>Read and draw it</a>
        </p>
      )}
      {datasets > COLOURS && (
        <p class="note">
          These are the {COLOURS} largest of {count(datasets)} datasets. Filter by dataset to see others.
        </p>
      )}
    </>
  );
}
