// Which problems runs disagree on. Each run is counted over the steps that all of them have reached.

import { rangeOf } from '../../../lib/base/lists.ts';
import type { Where } from '../../../lib/shapes/reads.ts';
import { finiteCount, rewardTotal } from '../curves/measures.ts';
import { inRanges, readSteps } from '../curves/read-curve.ts';
import { isInZoom, type Zoom } from '../selection.ts';
import type { StoreReader } from '../store-reader.ts';

/** Each takes a few hundred bytes of the tab's memory. */
const MOST_PROBLEMS = 500_000;
const DIFFERENCES_KEPT = 1000;

type ProblemKey = [dataset: string | null, problem_id: string];

export interface Difference {
  readonly dataset: string | null;
  readonly problem_id: string;
  /** For each run, of its finite rewards. */
  readonly means: readonly number[];
  readonly counts: readonly number[];
  /** The greatest mean less the least. */
  readonly gap: number;
}

export interface Comparison {
  /** Undefined if a run has no steps, and so all rollouts were counted. */
  readonly steps?: Zoom;
  /** The greatest gaps, first. */
  readonly differences: readonly Difference[];
  readonly shared: number;
  /** Problems for which some run has no finite reward. */
  readonly unshared: number;
}

export async function compareProblems(
  readers: readonly StoreReader[],
  where: Where,
  zoom: Zoom | undefined,
  report: (share: number) => void,
): Promise<Comparison> {
  const stepsOfRuns = await Promise.all(readers.map((reader) => readSteps(reader, where)));
  const steps = commonSteps(stepsOfRuns, zoom);
  const sums = new Map<string, { totals: number[]; counts: number[] }>();
  for (const [run, reader] of readers.entries()) {
    const wanted = stepsOfRuns[run]?.filter((step) => isInZoom(step, steps)) ?? [];
    await inRanges(wanted, async (filters, share) => {
      for (const row of await reader.stats<ProblemKey>({ by: ['dataset', 'problem_id'], where, filters })) {
        const name = JSON.stringify(row.key);
        const own = sums.get(name) ?? { totals: readers.map(() => 0), counts: readers.map(() => 0) };
        (own.totals[run] as number) += rewardTotal(row);
        (own.counts[run] as number) += finiteCount(row);
        sums.set(name, own);
      }
      if (sums.size > MOST_PROBLEMS) throw new Error('These are too many problems to compare. Zoom in on fewer steps.');
      report((run + share) / readers.length);
    });
  }
  const shared = [...sums].filter(([, { counts }]) => !counts.includes(0));
  const differences = shared.map(([name, { totals, counts }]): Difference => {
    const [dataset, problem_id] = JSON.parse(name) as ProblemKey;
    const means = totals.map((total, run) => total / (counts[run] as number));
    // Sums that were added up in another order differ in their last digits.
    return { dataset, problem_id, means, counts, gap: Number((Math.max(...means) - Math.min(...means)).toFixed(12)) };
  });
  return {
    steps,
    differences: differences.sort((a, b) => b.gap - a.gap).slice(0, DIFFERENCES_KEPT),
    shared: shared.length,
    unshared: sums.size - shared.length,
  };
}

function commonSteps(stepsOfRuns: readonly (number | null)[][], zoom: Zoom | undefined): Zoom | undefined {
  const spans = stepsOfRuns.flatMap((steps): Zoom[] => {
    const span = rangeOf(steps.map((step) => step ?? undefined));
    return span ? [span] : [];
  });
  if (spans.length < stepsOfRuns.length) return undefined;
  if (zoom) spans.push(zoom);
  return [Math.max(...spans.map(([first]) => first)), Math.min(...spans.map(([, last]) => last))];
}
