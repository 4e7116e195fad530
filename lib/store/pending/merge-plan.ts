// Which neighbouring tables to merge next. The aims pull against each other: few tables, and few rewrites of a byte.

import { pack, sum } from '../../base/lists.ts';
import { kindOf } from '../../format/keys.ts';
import { generationsOf, type Manifest, type TableEntry } from '../../format/manifest.ts';
import type { Bounds } from '../state/runtime.ts';

/** Tables within this factor of each other are of like size. */
const LIKE_SIZE = 4;

export const sizeOf = (table: TableEntry): number => sum(table.slices, ([, bytes]) => bytes);

const baseOf = (manifest: Manifest): TableEntry[] => manifest.tables.filter((table) => kindOf(table.path) === 'base');

/**
 * The oldest generations that fit, after any base tables that fit too and are so much smaller that taking them along is
 * nearly free. Only a single generation, which cannot be split, may be over the budget.
 */
export function planGenerationMerge(manifest: Manifest, budgetBytes: number): TableEntry[] {
  const [run = []] = pack(generationsOf(manifest), budgetBytes, sizeOf);
  const bytes = sum(run, sizeOf);
  let spare = Math.min(bytes / LIKE_SIZE, budgetBytes - bytes);
  for (const table of baseOf(manifest).reverse()) {
    spare -= sizeOf(table);
    if (spare < 0) break;
    run.unshift(table);
  }
  return run;
}

/** Every run of base tables that is due for a merge, oldest first. */
export function planBaseMerges(manifest: Manifest, bounds: Bounds): TableEntry[][] {
  const base = baseOf(manifest);
  const size = (table: TableEntry): number => Math.max(sizeOf(table), bounds.smallTableBytes);
  const due: TableEntry[][] = [];
  for (let start = 0; start < base.length; ) {
    const nextFull = base.findIndex((table, index) => index >= start && sizeOf(table) >= bounds.fullTableBytes);
    if (nextFull >= 0) {
      // Nothing will ever join the tables before a full one, so there is no point in waiting.
      due.push(base.slice(start, nextFull));
      start = nextFull + 1;
      continue;
    }
    // A tier reaches to the last table that is about as large as the largest, and takes in any small ones between.
    const rest = base.slice(start);
    const largest = Math.max(...rest.map(size));
    const tier = rest.slice(0, rest.findLastIndex((table) => size(table) * LIKE_SIZE >= largest) + 1);
    if (tier.length >= bounds.fanIn) due.push(tier);
    start += tier.length;
  }
  return due.map((run) => pack(run, bounds.mergeBytes, sizeOf)[0] ?? []).filter((run) => run.length > 1);
}
