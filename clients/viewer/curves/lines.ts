// From runs to the lines of a chart: one for each run, dataset and abandoned attempt.

import { groupBy, sum } from '../../../lib/base/lists.ts';
import type { Band, Measure } from './measures.ts';
import type { StepRow } from './read-curve.ts';
import type { Run } from './runs.ts';

/** As many as the stylesheet has colours, and the eye can tell apart. */
export const COLOURS = 8;

export interface Look {
  readonly label: string;
  readonly colour: number;
  /** Tells runs apart where colour is taken by datasets. 0 is solid. */
  readonly dash?: number;
  readonly isFaint?: boolean;
}

export interface Line extends Look {
  readonly steps: readonly number[];
  readonly values: readonly (number | null)[];
  readonly band?: readonly (Band | null)[];
}

export interface Source extends Look {
  readonly rows: readonly StepRow[];
}

/** All of them, those with the most rollouts first. */
export function datasetsOf(runs: readonly Run[]): (string | null | undefined)[] {
  const byDataset = groupBy(
    runs.flatMap(({ rows }) => rows.filter(({ key }) => key !== null)),
    ({ dataset }) => dataset,
  );
  const sizes = [...byDataset].map(([name, rows]) => ({
    name,
    size: sum(rows, (row) => row.rollouts + row.unrewarded),
  }));
  return sizes.sort((a, b) => b.size - a.size).map(({ name }) => name);
}

/** `attempts` are of the first run. */
export function sourcesOf(runs: readonly Run[], attempts: readonly (readonly StepRow[])[]): Source[] {
  const abandoned = attempts.map((rows) => ({ name: 'abandoned', rows, run: 0, isFaint: true }));
  const all = [...runs.map((one, run) => ({ ...one, run, isFaint: false })), ...abandoned];
  const datasets = datasetsOf(all).slice(0, COLOURS).sort();
  const isSplit = datasets.length > 1;
  return all.flatMap(({ name, rows, run, isFaint }) =>
    datasets.flatMap((dataset, nth) => {
      const pick = (some: readonly StepRow[] = []): StepRow[] =>
        some.filter((row) => row.dataset === dataset && row.key !== null);
      const own = pick(rows);
      if (own.length === 0) return [];
      // An attempt branches off the last step before it.
      const fork = isFaint ? pick(runs[0]?.rows).findLast(({ key }) => Number(key) < Number(own[0]?.key)) : undefined;
      const names = [(runs.length > 1 || isFaint) && name, dataset !== undefined && (dataset ?? 'no dataset')];
      const label = names.filter((part) => part !== false).join(' · ');
      const look = isSplit ? { colour: nth, dash: run } : { colour: run % COLOURS };
      return { ...look, label: label || 'Mean', isFaint, rows: fork ? [fork, ...own] : own };
    }),
  );
}

export function linesOf(sources: readonly Source[], { of, band, isLogged = () => true }: Measure): Line[] {
  // Bands that overlap hide each other.
  const hasBand = sources.filter(({ isFaint }) => !isFaint).length === 1;
  return sources.flatMap(({ rows: all, ...look }) => {
    const rows = all.filter((row) => of(row) !== undefined);
    if (!rows.some(isLogged)) return [];
    const line = { ...look, steps: rows.map(({ key }) => Number(key)), values: rows.map((row) => of(row) ?? null) };
    return band && hasBand && !look.isFaint ? { ...line, band: rows.map(band) } : line;
  });
}

/** An exponential moving average, corrected so that its start is not pulled towards zero. */
export function smoothed(values: readonly (number | null)[], weight: number): (number | null)[] {
  let [total, weights] = [0, 0];
  return values.map((value) => {
    if (value === null) return null;
    [total, weights] = [total * weight + value, weights * weight + 1];
    return total / weights;
  });
}
