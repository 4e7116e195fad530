// Running sums for numbered rows of an answer, in typed arrays. As objects, the sums of 50,000 problems would cost more to
// collect than to compute.

import { compareText } from '../../../record/condition.ts';
import type { AnyStatsRow } from '../../../shapes/reads.ts';

/** Sums and squares of huge numbers would overflow. Dividing by a power of two changes no digit. */
const HUGE = 2 ** 400;
const UNIT = 2 ** 600;

/** The same numbers in an array of at least this length. */
function withRoom(values: Float64Array, length: number): Float64Array {
  if (length <= values.length) return values;
  const larger = new Float64Array(Math.max(length, values.length * 2));
  larger.set(values);
  return larger;
}

/** Means of finite numbers. */
export class Means {
  /** For each: the count, the sum, and the sum of the huge ones in units. */
  #sums: Float64Array = new Float64Array();

  add(nth: number, value: number): void {
    if (3 * nth >= this.#sums.length) this.#sums = withRoom(this.#sums, 3 * (nth + 1));
    const sums = this.#sums;
    (sums[3 * nth] as number)++;
    (sums[3 * nth + 1] as number) += value;
    if (Math.abs(value) > HUGE) (sums[3 * nth + 2] as number) += value / UNIT;
  }

  countOf(nth: number): number {
    return this.#sums[3 * nth] ?? 0;
  }

  meanOf(nth: number): number | null {
    const [count, sum] = [this.countOf(nth), this.#sums[3 * nth + 1] as number];
    if (count === 0) return null;
    return Number.isFinite(sum) ? sum / count : ((this.#sums[3 * nth + 2] as number) / count) * UNIT;
  }
}

/** A mean for each name that each row has. Most pairs of the two may not occur. */
export class MeansByName {
  readonly means = new Means();
  /** How many pairs there are. */
  size = 0;
  readonly #byName = new Map<string, Map<number, number>>();

  /** Makes the function that gives the number of a row's mean, for a name that is given as an index into `names`. */
  numbering(names: readonly string[]): (row: number, name: number) => number {
    const byRow = names.map((name) => {
      if (!this.#byName.has(name)) this.#byName.set(name, new Map());
      return this.#byName.get(name) as Map<number, number>;
    });
    const [lastRow, lastNumber] = [new Int32Array(names.length).fill(-1), new Int32Array(names.length)];
    return (row, name) => {
      if (lastRow[name] !== row) {
        const known = byRow[name]?.get(row);
        if (known === undefined) byRow[name]?.set(row, this.size++);
        lastRow[name] = row;
        lastNumber[name] = known ?? this.size - 1;
      }
      return lastNumber[name] as number;
    };
  }

  /** For each row, an object of its names, in order. */
  collect<T>(rows: number, spell: (nth: number) => T): Record<string, T>[] {
    const objects = Array.from({ length: rows }, (): Record<string, T> => ({}));
    for (const [name, byRow] of [...this.#byName].sort(([a], [b]) => compareText(a, b))) {
      for (const [row, nth] of byRow) {
        const object = objects[row] as Record<string, T>;
        // Assigning to this name would set the prototype.
        if (name === '__proto__') objects[row] = { ...object, [name]: spell(nth) };
        else object[name] = spell(nth);
      }
    }
    return objects;
  }
}

// `SPREAD` is the sum of squared distances from the mean.
const [COUNT, SUM, SPREAD, MIN, MAX, IN_UNITS, WIDTH] = [0, 1, 2, 3, 4, 5, 6] as const;

/** Of finite rewards. The spread grows by Welford's rule, which loses no digits to a large mean. */
export class RewardSums {
  #sums: Float64Array = new Float64Array();

  add(row: number, reward: number): void {
    const start = row * WIDTH;
    if (start >= this.#sums.length) this.#sums = withRoom(this.#sums, start + WIDTH);
    const sums = this.#sums;
    if (Math.abs(reward) > HUGE && !sums[start + IN_UNITS]) {
      sums[start + IN_UNITS] = 1;
      (sums[start + SUM] as number) /= UNIT;
      sums[start + SPREAD] = (sums[start + SPREAD] as number) / UNIT / UNIT;
    }
    const value = sums[start + IN_UNITS] ? reward / UNIT : reward;
    const count = (sums[start + COUNT] as number)++;
    const distance = count === 0 ? 0 : value - (sums[start + SUM] as number) / count;
    (sums[start + SUM] as number) += value;
    (sums[start + SPREAD] as number) += (distance * distance * count) / (count + 1);
    sums[start + MIN] = count === 0 ? reward : Math.min(sums[start + MIN] as number, reward);
    sums[start + MAX] = count === 0 ? reward : Math.max(sums[start + MAX] as number, reward);
  }

  countOf(row: number): number {
    return this.#sums[row * WIDTH + COUNT] ?? 0;
  }

  statsOf(row: number): AnyStatsRow['reward'] {
    const [count = 0, sum = 0, spread = 0, min = 0, max = 0, inUnits] = this.#sums.subarray(row * WIDTH);
    if (count === 0) return { mean: null, std: null, min: null, max: null };
    // Equal rewards have exactly that mean and no spread, whatever a sum would round to.
    if (min === max) return { mean: min, std: 0, min, max };
    const unit = inUnits ? UNIT : 1;
    return { mean: (sum / count) * unit, std: Math.sqrt(spread / count) * unit, min, max };
  }
}

/** The rewarded rollouts of numbered groups, by as little as tells whether a group is flat and what its best is. */
export class GroupSums {
  /** For each: the count, the least reward and the greatest, which are NaN if any is, and the best finite one. */
  #sums: Float64Array = new Float64Array();

  add(group: number, reward: number): void {
    const start = 4 * group;
    if (start >= this.#sums.length) this.#sums = withRoom(this.#sums, start + 4);
    const sums = this.#sums;
    const isFirst = (sums[start] as number)++ === 0;
    const finite = Number.isFinite(reward) ? reward : Number.NEGATIVE_INFINITY;
    sums[start + 1] = isFirst ? reward : Math.min(sums[start + 1] as number, reward);
    sums[start + 2] = isFirst ? reward : Math.max(sums[start + 2] as number, reward);
    sums[start + 3] = isFirst ? finite : Math.max(sums[start + 3] as number, finite);
  }

  isFlat(group: number): boolean {
    const [sums, start] = [this.#sums, 4 * group];
    return (sums[start] as number) > 1 && sums[start + 1] === sums[start + 2] && Number.isFinite(sums[start + 1]);
  }

  /** Minus infinity if no reward is finite. */
  bestOf(group: number): number {
    return this.#sums[4 * group + 3] as number;
  }
}
