import { RolloutStoreError } from '../../../base/errors.ts';
import type { AnyStatsRow, StatsBy } from '../../../shapes/reads.ts';
import { type Frame, keep, rowsWhere, take, takeIntegers, takeNumbers } from '../frame/frame.ts';
import { groupHashes, groupsOf } from '../frame/group-keys.ts';
import { mapTexts } from '../frame/texts.ts';
import { type ColumnKey, groupKeyAt, groupNameAt, isTextKey, type KeyPart, keyPartsOf } from './keys.ts';
import { type Grouping, StatsTable } from './table.ts';

const MAX_TABLE_SIZE = 6_000_000;
/** Above the number of any row, so that a pair of two numbers is one. */
const PAIR_BASE = 2 ** 24;

/** For one rollout of each group, and the group's hash: 1 if more of that group may come in another batch. */
export type MayRecur = (rollouts: Frame, hashes: Float64Array) => Promise<Uint8Array>;

/** Numbers values from 0, in the order in which they first come. */
class Numbering<T> {
  readonly #seen = new Map<T, number>();
  #last: T | undefined;
  #lastNumber = -1;

  of(value: T): number {
    if (this.#lastNumber >= 0 && Object.is(value, this.#last)) return this.#lastNumber;
    const known = this.#seen.get(value);
    if (known === undefined) this.#seen.set(value, this.#seen.size);
    this.#last = value;
    this.#lastNumber = known ?? this.#seen.size - 1;
    return this.#lastNumber;
  }
}

/** Counts rollouts by key. They come in batches, and only the groups that span two are remembered by name. */
export class Tally {
  readonly #by: readonly StatsBy[];
  readonly #countsAll: boolean;
  readonly #table = new StatsTable();
  readonly #numberings: readonly { values: Numbering<KeyPart | undefined>; pairs: Numbering<number> }[];
  readonly #openHashes = new Set<number>();

  /** Unless it `countsAll`, it leaves out the rollouts that are under way, and the keys that have no reward or metric. */
  constructor(by: readonly StatsBy[], countsAll = false) {
    this.#by = by;
    this.#countsAll = countsAll;
    this.#numberings = by.map(() => ({ values: new Numbering(), pairs: new Numbering() }));
  }

  /** Answers the rows that are already final, which by group is most of them. `finish` answers the rest. */
  async add(all: Frame, mayRecur: MayRecur): Promise<AnyStatsRow[]> {
    const done = all.numbers('done');
    const rollouts = this.#countsAll ? all : keep(all, (row) => done[row] !== 0);
    const grouping = await this.#grouping(rollouts, mayRecur);
    let final: AnyStatsRow[] = [];
    if (this.#by[0] === 'group') final = this.#addByGroup(rollouts, grouping);
    else this.#table.add(rollouts, this.#rowsOf(rollouts), grouping);
    if (this.#table.size > MAX_TABLE_SIZE) throw tooManyKeys();
    return final;
  }

  /** Every group has a row, whatever it has. */
  finish(): AnyStatsRow[] {
    const rows = this.#table.finish();
    return this.#countsAll || this.#by[0] === 'group'
      ? rows
      : rows.filter((row) => row.rollouts > 0 || Object.keys(row.metrics).length > 0);
  }

  async #grouping(rollouts: Frame, mayRecur: MayRecur): Promise<Grouping & { firsts: Int32Array }> {
    const hashes = groupHashes(rollouts);
    const { classOf, firsts } = groupsOf(rollouts, hashes);
    const hashOfGroup = takeNumbers(hashes, firsts);
    const isOpen = await mayRecur(take(rollouts, firsts), hashOfGroup);
    for (let group = 0; group < isOpen.length; group++) {
      if (isOpen[group]) this.#openHashes.add(hashOfGroup[group] as number);
      else if (this.#openHashes.size > 0 && this.#openHashes.has(hashOfGroup[group] as number)) isOpen[group] = 1;
    }
    return { groupOf: classOf, firsts, isOpen };
  }

  /** Each rollout's row of the table, which gains those that it lacks. */
  #rowsOf(rollouts: Frame): Int32Array {
    const by = this.#by as readonly ColumnKey[];
    const [rowOf, partsAt] = [new Int32Array(rollouts.length), by.map((name) => keyPartsOf(rollouts, name))];
    this.#numberings.forEach(({ values, pairs }, part) => {
      const name = by[part] as ColumnKey;
      const numbers = isTextKey(name) ? mapTexts(rollouts.texts(name), (text) => values.of(text)) : undefined;
      const partAt = partsAt[part] as (row: number) => KeyPart;
      for (let nth = 0; nth < rowOf.length; nth++) {
        const number = numbers ? (numbers[nth] as number) : values.of(partAt(nth));
        rowOf[nth] = part === 0 ? number : pairs.of(number * PAIR_BASE + (rowOf[nth] as number));
      }
    });
    const { keys } = this.#table;
    for (let nth = 0; nth < rowOf.length; nth++) {
      if (rowOf[nth] !== keys.length) continue;
      const parts = partsAt.map((partAt) => partAt(nth));
      keys.push(by.length > 1 ? parts : (parts[0] ?? null));
    }
    return rowOf;
  }

  /** A group that cannot recur is counted in a table that ends with this batch, so any number of groups fits. */
  #addByGroup(rollouts: Frame, { groupOf, firsts, isOpen }: Grouping & { firsts: Int32Array }): AnyStatsRow[] {
    const tables = [new StatsTable(), this.#table] as const;
    const rowOfGroup = firsts.map((first, group) => {
      const { keys } = tables[isOpen[group] as 0 | 1];
      const row = isOpen[group]
        ? (this.#numberings[0]?.values.of(groupNameAt(rollouts, first)) as number)
        : keys.length;
      if (row === keys.length) keys.push(groupKeyAt(rollouts, first));
      return row;
    });
    tables.forEach((table, open) => {
      const rows = rowsWhere(rollouts.length, (row) => isOpen[groupOf[row] as number] === open);
      const groups = takeIntegers(groupOf, rows);
      table.add(take(rollouts, rows), takeIntegers(rowOfGroup, groups), { groupOf: groups, isOpen });
    });
    return tables[0].finish();
  }
}

export const tooManyKeys = (): RolloutStoreError =>
  new RolloutStoreError(
    'TOO_LARGE',
    'These stats have too many keys, metrics or groups for one answer; narrow them with where, such as to a range of steps',
  );
