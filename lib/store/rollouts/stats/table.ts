import type { AnyStatsRow } from '../../../shapes/reads.ts';
import { type Frame, rowsWhere, take, takeIntegers } from '../frame/frame.ts';
import { distinctTexts } from '../frame/texts.ts';
import { groupNameAt } from './keys.ts';
import { GroupSums, Means, MeansByName, RewardSums } from './sums.ts';

/** Which group each rollout is of, and whether more of that group may come in a later batch. */
export interface Grouping {
  readonly groupOf: Int32Array;
  readonly isOpen: Uint8Array;
}

/** The rows of a stats answer while they are being counted. Row N has `keys[N]`. */
export class StatsTable {
  readonly keys: AnyStatsRow['key'][] = [];
  readonly #rewards = new RewardSums();
  // Of these four, only the counts are used.
  readonly #groups = new Means();
  readonly #unrewarded = new Means();
  readonly #nonFinite = new Means();
  readonly #flat = new Means();
  readonly #best = new Means();
  readonly #tokens = new Means();
  readonly #sequences = new Means();
  readonly #metrics = new MeansByName();
  readonly #stopReasons = new MeansByName();
  /** The groups that span batches. Each is counted in a row once for all, so the two name it. */
  readonly #open = { numbers: new Map<string, number>(), rows: [] as number[], sums: new GroupSums() };

  /** What it holds, in entries of about 100 bytes once it is an answer. */
  get size(): number {
    return 8 * this.keys.length + this.#metrics.size + this.#stopReasons.size + 2 * this.#open.rows.length;
  }

  /** Counts each rollout into the row that `rowOf` gives it. */
  add(rollouts: Frame, rowOf: Int32Array, { groupOf, isOpen }: Grouping): void {
    this.#addMetrics(rollouts, rowOf);
    const [orders, done] = [rollouts.numbers('reward_order'), rollouts.numbers('done')];
    const isRewarded = (nth: number): boolean => !Number.isNaN(orders[nth]) && done[nth] !== 0;
    const rewarded = rowsWhere(rollouts.length, isRewarded);
    if (rewarded.length === rollouts.length) this.#addRewarded(rollouts, rowOf, { groupOf, isOpen });
    else {
      for (let nth = 0; nth < rowOf.length; nth++) if (!isRewarded(nth)) this.#unrewarded.add(rowOf[nth] as number, 1);
      const grouping = { groupOf: takeIntegers(groupOf, rewarded), isOpen };
      this.#addRewarded(take(rollouts, rewarded), takeIntegers(rowOf, rewarded), grouping);
    }
  }

  #addRewarded(rollouts: Frame, rowOf: Int32Array, grouping: Grouping): void {
    const [rewards, tokens] = [rollouts.numbers('reward'), rollouts.numbers('num_output_tokens')];
    const sequences = rollouts.numbers('num_sequences');
    for (let nth = 0; nth < rowOf.length; nth++) {
      if (Number.isFinite(rewards[nth])) this.#rewards.add(rowOf[nth] as number, rewards[nth] as number);
      else this.#nonFinite.add(rowOf[nth] as number, 1);
      if (!Number.isNaN(tokens[nth])) this.#tokens.add(rowOf[nth] as number, tokens[nth] as number);
      if (!Number.isNaN(sequences[nth])) this.#sequences.add(rowOf[nth] as number, sequences[nth] as number);
    }
    this.#addStopReasons(rollouts, rowOf);
    this.#addGroups(rollouts, rowOf, grouping);
  }

  finish(): AnyStatsRow[] {
    this.#closeGroups(this.#open.sums, this.#open.rows);
    const [{ means }, rows] = [this.#metrics, this.keys.length];
    const metrics = this.#metrics.collect(rows, (nth) => ({ mean: means.meanOf(nth), count: means.countOf(nth) }));
    const stopReasons = this.#stopReasons.collect(rows, (nth) => this.#stopReasons.means.countOf(nth));
    return this.keys.map((key, row) => ({
      key,
      rollouts: this.#rewards.countOf(row) + this.#nonFinite.countOf(row),
      unrewarded: this.#unrewarded.countOf(row),
      reward: this.#rewards.statsOf(row),
      output_tokens_mean: this.#tokens.meanOf(row),
      sequences_mean: this.#sequences.meanOf(row),
      groups: this.#groups.countOf(row),
      flat_groups: this.#flat.countOf(row),
      non_finite: this.#nonFinite.countOf(row),
      best_reward_mean: this.#best.meanOf(row),
      metrics: metrics[row] ?? {},
      stop_reasons: stopReasons[row] ?? {},
    }));
  }

  #addStopReasons(rollouts: Frame, rowOf: Int32Array): void {
    const { codes, values } = distinctTexts(rollouts.texts('stop_reason'));
    const [numberOf, { means }] = [this.#stopReasons.numbering(values), this.#stopReasons];
    for (let nth = 0; nth < rowOf.length; nth++)
      if ((codes[nth] as number) >= 0) means.add(numberOf(rowOf[nth] as number, codes[nth] as number), 1);
  }

  #addMetrics(rollouts: Frame, rowOf: Int32Array): void {
    const { starts, entries } = rollouts.metrics();
    const [values, isSet] = [entries.numbers('metric_value'), entries.numbers('metric_is_set')];
    const { codes, values: names } = distinctTexts(entries.texts('metric_name'));
    const [numberOf, { means }] = [this.#metrics.numbering(names), this.#metrics];
    for (let nth = 0; nth < rowOf.length; nth++) {
      for (let entry = starts[nth] as number; entry < (starts[nth + 1] as number); entry++) {
        if (!isSet[entry]) continue;
        const number = numberOf(rowOf[nth] as number, codes[entry] as number);
        if (Number.isFinite(values[entry])) means.add(number, values[entry] as number);
      }
    }
  }

  /** A group whose rollouts fall into several rows counts in each, as a group of those rollouts. */
  #addGroups(rollouts: Frame, rowOf: Int32Array, { groupOf, isOpen }: Grouping): void {
    const rewards = rollouts.numbers('reward');
    const [sums, rows] = [new GroupSums(), [] as number[]];
    const [firstNumber, otherNumbers] = [new Int32Array(isOpen.length).fill(-1), new Map<number, number>()];
    for (let nth = 0; nth < rowOf.length; nth++) {
      const group = groupOf[nth] as number;
      const row = rowOf[nth] as number;
      const target = isOpen[group] ? this.#open : undefined;
      let number: number | undefined = firstNumber[group] as number;
      if (number < 0 || (target?.rows ?? rows)[number] !== row) {
        const pair = row * isOpen.length + group;
        number = number < 0 ? undefined : otherNumbers.get(pair);
        number ??= target ? this.#openNumber(row, groupNameAt(rollouts, nth)) : rows.push(row) - 1;
        if ((firstNumber[group] as number) < 0) firstNumber[group] = number;
        else otherNumbers.set(pair, number);
      }
      (target?.sums ?? sums).add(number, rewards[nth] as number);
    }
    this.#closeGroups(sums, rows);
  }

  #openNumber(row: number, groupName: string): number {
    const [{ numbers, rows }, name] = [this.#open, `${row}${groupName}`];
    if (!numbers.has(name)) numbers.set(name, rows.push(row) - 1);
    return numbers.get(name) as number;
  }

  #closeGroups(sums: GroupSums, rows: readonly number[]): void {
    rows.forEach((row, group) => {
      this.#groups.add(row, 1);
      if (sums.isFlat(group)) this.#flat.add(row, 1);
      if (Number.isFinite(sums.bestOf(group))) this.#best.add(row, sums.bestOf(group));
    });
  }
}
