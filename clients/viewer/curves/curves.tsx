import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { count } from '../format.ts';
import { Button } from '../parts/controls.tsx';
import { Loaded } from '../parts/states.tsx';
import { changed, place } from '../place.ts';
import { useAbandoned } from './abandoned.ts';
import { Chart, spanOf } from './chart.tsx';
import { COLOURS, datasetsOf, linesOf, sourcesOf } from './lines.ts';
import { isWorthDrawing, type Measure, metricsOf, OF_REWARDS } from './measures.ts';
import type { Question } from './read-curve.ts';
import type { Run } from './runs.ts';

const METRICS_AT_FIRST = 12;

interface CurvesProps {
  readonly question: Question;
  readonly runs: readonly Run[];
  readonly onPick: (step: number) => void;
}

/** The reward, what goes beside it, and each metric. Nothing, if no rollout has a step, with a reward or a metric. */
export function Curves({ question, runs, onPick }: CurvesProps): VNode | null {
  const { attempts, isHeldBack } = useAbandoned(question, place.params.abandoned !== undefined);
  const [showsAll, setShowsAll] = useState(false);
  const { whole, main, metrics } = useMemo(() => {
    const sources = sourcesOf(runs, attempts.value ?? []);
    const rows = sources.flatMap((source) => source.rows);
    const chartOf = (measure: Measure) => ({ ...measure, lines: linesOf(sources, measure) });
    return {
      whole: spanOf(rows),
      main: OF_REWARDS.filter((measure) => isWorthDrawing(measure, rows)).map(chartOf),
      metrics: metricsOf(rows).map(chartOf),
    };
  }, [runs, attempts.value]);
  if (main.length + metrics.length === 0) return null;
  const datasets = datasetsOf(runs).length;
  const shared = { whole, onPick };
  return (
    <>
      <Loaded from={attempts} doing="Reading the abandoned attempt" />
      {isHeldBack && (
        <p class="note">
          A rewind has hidden a long attempt. <a href={changed({ abandoned: 1 })}>Read and draw it</a>
        </p>
      )}
      {datasets > COLOURS && (
        <p class="note">
          These are the {COLOURS} largest of {count(datasets)} datasets. Filter by dataset to see others.
        </p>
      )}
      <div class="charts quarters">
        {main.map((chart, nth) => (
          <Chart key={chart.title} {...shared} {...chart} isLarge={nth === 0} />
        ))}
      </div>
      {metrics.length > 0 && (
        <div class="heading">
          <h2>
            Metrics <small>mean over the rollouts that have each</small>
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
          <Chart key={chart.title} {...shared} {...chart} />
        ))}
      </div>
    </>
  );
}
