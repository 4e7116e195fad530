// From runs to the lines of a chart: one for each run, dataset and abandoned attempt.

import { groupBy, sum } from '../../../lib/base/lists.ts';
import type { Attempt } from './abandoned.ts';
import { type Band, type Basis, type Measure, sizeOf } from './measures.ts';
import type { StepRow } from './read-curve.ts';
import type { Run } from './runs.ts';

/** As many as the stylesheet has colours, and the eye can tell apart. */
export const COLOURS = 8;

/** Which rollouts a line is of. */
export interface Origin {
  readonly store?: string;
  /** Of an abandoned attempt. */
  readonly as_of?: number;
  readonly dataset?: string | null;
}

export interface Look extends Origin {
  readonly label: string;
  readonly colour: number;
  /** Tells runs and attempts apart where colour is taken by datasets. 0 is solid. */
  readonly dash?: number;
}

export interface Line extends Look {
  readonly steps: readonly number[];
  readonly values: readonly (number | null)[];
  readonly band?: readonly (Band | null)[];
  readonly bases?: readonly Basis[];
}

export interface Source extends Look {
  readonly rows: readonly StepRow[];
}

/** All of them, those with the most rollouts first. */
export function datasetsOf(runs: readonly Pick<Run, 'rows'>[]): (string | null | undefined)[] {
  const byDataset = groupBy(
    runs.flatMap(({ rows }) => rows.filter(({ key }) => key !== null)),
    ({ dataset }) => dataset,
  );
  const sizes = [...byDataset].map(([name, rows]) => ({ name, size: sum(rows, sizeOf) }));
  return sizes.sort((a, b) => b.size - a.size).map(({ name }) => name);
}

export const isAbandoned = ({ as_of }: Origin): boolean => as_of !== undefined;

/** `attempts` are of the first run. */
export function sourcesOf(runs: readonly Run[], attempts: readonly Attempt[]): Source[] {
  const abandoned = attempts.filter(({ rows }) => rows.length > 0).reverse();
  const all: (Origin & Pick<Run, 'rows'> & { name?: string })[] = [
    ...runs.map(({ name, rows }) => ({ name: runs.length > 1 ? name : undefined, rows, store: name })),
    ...abandoned.map(({ attempt, rows, version }) => ({ name: `abandoned attempt ${attempt}`, rows, as_of: version })),
  ];
  const datasets = datasetsOf(all).slice(0, COLOURS).sort();
  return all.flatMap(({ name, rows, ...origin }, nth) =>
    datasets.flatMap((dataset, colour) => {
      const own = rows.filter((row) => row.dataset === dataset && row.key !== null);
      if (own.length === 0) return [];
      const label = [name ?? [], dataset === undefined ? [] : (dataset ?? 'no dataset')].flat().join(' · ');
      const look = datasets.length > 1 ? { colour, dash: nth } : { colour: nth % COLOURS };
      return { ...origin, ...look, dataset, label: label || 'Mean', rows: own };
    }),
  );
}

export function linesOf(sources: readonly Source[], { of, band, basis, isLogged = () => true }: Measure): Line[] {
  const drawn = sources
    .map((source) => ({ ...source, rows: source.rows.filter((row) => of(row) !== undefined) }))
    .filter(({ rows }) => rows.some(isLogged));
  // Bands that overlap hide each other.
  const hasBand = drawn.filter((source) => !isAbandoned(source)).length === 1;
  return drawn.map(({ rows, ...look }) => ({
    ...look,
    steps: rows.map(({ key }) => Number(key)),
    values: rows.map((row) => of(row) ?? null),
    band: band && hasBand && !isAbandoned(look) ? rows.map(band) : undefined,
    bases: basis && rows.map(basis),
  }));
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
