// What GRPO's advantages tell about the rewards and the groups that a file leaves out. Within a group, an advantage is
// the total reward minus its mean, times a positive scale.

import { groupBy } from '../../../lib/base/lists.ts';

export interface Sample {
  readonly prompt: string;
  /** NaN if no reward function applied. */
  readonly total: number;
  /** NaN if the file has none. */
  readonly advantage: number;
}

/** Room for float32, and for a file that was rounded. */
const [RELATIVE, ABSOLUTE] = [0.01, 0.006];
/** What TRL adds to a standard deviation before it divides. */
const EPSILON = 1e-4;

const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);
const dot = (a: readonly number[], b: readonly number[]): number =>
  sum(a.map((value, at) => value * (b[at] as number)));
const largest = (values: readonly number[]): number =>
  values.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
const deviation = (spread: readonly number[]): number => Math.sqrt(dot(spread, spread) / (spread.length - 1)) || 0;
const isComparable = ({ total, advantage }: Sample): boolean => Number.isFinite(total + advantage);

function centred(values: readonly number[]): number[] {
  const mean = sum(values) / values.length;
  return values.map((value) => value - mean);
}

function spreadsOf(group: readonly Sample[]): [totals: number[], advantages: number[]] {
  const usable = group.filter(isComparable);
  return [centred(usable.map(({ total }) => total)), centred(usable.map(({ advantage }) => advantage))];
}

function isScaled(totals: readonly number[], advantages: readonly number[], scale: number): boolean {
  const errors = advantages.map((advantage, at) => advantage - scale * (totals[at] as number));
  return largest(errors) <= RELATIVE * largest(advantages) + ABSOLUTE;
}

/** Whether some positive scale turns these totals into these advantages. */
export function agrees(group: readonly Sample[]): boolean {
  const [totals, advantages] = spreadsOf(group);
  if (largest(totals) < 1e-5) return isScaled(totals, advantages, 0);
  const scale = dot(totals, advantages) / dot(totals, totals);
  return scale > 0 && isScaled(totals, advantages, scale);
}

/** Whether the scale is one of TRL's three, for all groups: none, the group's deviation, or the batch's. */
function hasKnownScale(groups: readonly Sample[][]): boolean {
  const ofBatch = 1 / (deviation(spreadsOf(groups.flat())[0]) + EPSILON);
  const scales = [() => 1, (totals: number[]) => 1 / (deviation(totals) + EPSILON), () => ofBatch];
  const spreads = groups.map(spreadsOf);
  return scales.some((scale) => spreads.every(([totals, advantages]) => isScaled(totals, advantages, scale(totals))));
}

/** The log keeps only the last rows, so its first group may be cut. */
function sumsToZero(groups: readonly Sample[][]): boolean {
  return groups.slice(groups.length > 2 ? 1 : 0).every((group) => {
    const advantages = group.map(({ advantage }) => advantage || 0);
    return Math.abs(sum(advantages)) <= ABSOLUTE * group.length;
  });
}

const divisor = (a: number, b: number): number => (b === 0 ? a : divisor(b, a % b));

/**
 * A group is a run of rows, and all have one size. Neighbours may share a prompt, as when the problem is in an image.
 * So of the sizes that the prompts allow, this takes the largest that the advantages bear out.
 */
export function findGroups<T extends Sample>(samples: readonly T[]): T[][] {
  const runs: T[][] = [];
  for (const [at, sample] of samples.entries()) {
    if (sample.prompt !== samples[at - 1]?.prompt) runs.push([]);
    runs.at(-1)?.push(sample);
  }
  const common = runs.reduce((size, run) => divisor(size, run.length), 0);
  const ways: T[][][] = [];
  for (let size = common; size > 1; size--) {
    if (common % size !== 0) continue;
    ways.push(Array.from({ length: samples.length / size }, (_, nth) => samples.slice(nth * size, (nth + 1) * size)));
  }
  ways.push([...groupBy(samples, ({ prompt }) => prompt).values()], runs);
  const balanced = ways.filter(sumsToZero);
  return balanced.find(hasKnownScale) ?? balanced.find((way) => way.every(agrees)) ?? balanced[0] ?? (ways[0] as T[][]);
}

/**
 * The weights under which the columns come nearest to the advantages, with the largest as 1: scaling hides a factor
 * that all have in common. Each row of a group is its advantage, and then its columns.
 */
export function fitWeights(groups: readonly (readonly number[][])[], columns: number): number[] {
  const spreads = groups.map((rows) =>
    Array.from({ length: columns + 1 }, (_, at) => centred(rows.map((row) => row[at] || 0))),
  );
  // The part of each column that no scale of the advantages explains. Under the right weights these cancel.
  const rests = Array.from({ length: columns }, (_, column) =>
    spreads.flatMap(([advantages = [], ...values]) => {
      const own = values[column] as number[];
      const scale = dot(own, advantages) / dot(advantages, advantages) || 0;
      return own.map((value, at) => value - scale * (advantages[at] as number));
    }),
  );
  const products = rests.map((a) => rests.map((b) => dot(a, b)));
  const advantages = spreads.flatMap(([first = []]) => first);
  const pulls = rests.map((_, column) => {
    const own = spreads.flatMap((group) => group[column + 1] as number[]);
    return dot(own, advantages) / Math.sqrt(dot(own, own)) || 0;
  });
  const fixed = pulls.indexOf(Math.max(...pulls));
  const weights = rests.map((_, column) => Number(column === fixed));
  for (let round = 0; round < 500; round++) {
    for (const [column, row] of products.entries()) {
      const own = row[column] as number;
      if (column !== fixed && own > 1e-12) weights[column] = (weights[column] as number) - dot(row, weights) / own;
    }
  }
  const most = largest(weights);
  return weights.map((weight) => (Math.abs(weight) < 1e-5 * most ? 0 : Number((weight / most).toPrecision(3))));
}
