/** In this many groups whose rewards differ, a reward function would have differed in one too. */
const TELLING_GROUPS = 8;

/**
 * Where a run's columns vary. Advantages cannot disprove a column that is the same throughout each group, such as a
 * problem's difficulty, and yet adding it would bend the curve.
 */
export class Variation {
  readonly #firsts = new Map<string, number>();
  readonly #differing = new Set<string>();
  readonly #differingInGroup = new Set<string>();
  /** By step and place, so that a step which is read twice counts once. */
  readonly #mixedGroups = new Set<string>();

  /** Answers the columns that so far differ only between groups, while another differs within one. */
  add(step: number | undefined, groups: readonly Record<string, number>[][], names: readonly string[]) {
    for (const [at, group] of groups.entries()) {
      for (const name of names) {
        const [first, ...others] = group.map((row) => Number(row[name])).filter(Number.isFinite);
        if (first === undefined) continue;
        if (!this.#firsts.has(name)) this.#firsts.set(name, first);
        if (first !== this.#firsts.get(name)) this.#differing.add(name);
        if (others.every((value) => value === first)) continue;
        this.#differingInGroup.add(name);
        if (this.#mixedGroups.size < TELLING_GROUPS) this.#mixedGroups.add(`${step} ${at}`);
      }
    }
    const mixed = this.#mixedGroups.size;
    const columns = names.filter((name) => mixed > 0 && this.#differing.has(name) && !this.#differingInGroup.has(name));
    return { columns, isTelling: columns.length > 0 && mixed >= TELLING_GROUPS };
  }
}
