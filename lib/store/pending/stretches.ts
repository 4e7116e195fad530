// No merge takes a damaged table or reaches across one. So merges are planned for each stretch of tables between them.

import { intersect, subtract } from '../../base/spans.ts';
import { kindOf } from '../../format/keys.ts';
import { generationsOf, type Manifest, spanOf, type TableEntry } from '../../format/manifest.ts';
import type { Bounds } from '../state/runtime.ts';
import { planBaseMerges, planGenerationMerge } from './merge-plan.ts';

/** Each has base tables and then generations. A generation comes before a base table only after a repair or an erasure. */
function stretchesOf(manifest: Manifest): Manifest[] {
  const stretches: TableEntry[][] = [];
  manifest.tables.forEach((table, at) => {
    const before = manifest.tables[at - 1];
    if (table.damage) return;
    if (!before || before.damage || (kindOf(before.path) === 'generations' && kindOf(table.path) === 'base'))
      stretches.push([]);
    stretches.at(-1)?.push(table);
  });
  return stretches.map((tables) => ({ ...manifest, tables }));
}

/** Undefined if no generation starts below `upTo`. */
export function dueGenerationMerge(manifest: Manifest, upTo: number, budgetBytes: number): TableEntry[] | undefined {
  const stretch = stretchesOf(manifest).find((part) => generationsOf(part).some(({ first }) => first < upTo));
  return stretch && planGenerationMerge(stretch, budgetBytes);
}

export const dueBaseMerges = (manifest: Manifest, bounds: Bounds): TableEntry[][] =>
  stretchesOf(manifest).flatMap((stretch) => planBaseMerges(stretch, bounds));

/** The oldest table that holds erased records. A damaged one will do if nothing of it is to be kept. */
export function dueRewrite({ tables, erased = [] }: Manifest): TableEntry[] | undefined {
  const table = tables.find((table) =>
    table.damage ? subtract([spanOf(table)], erased).length === 0 : intersect([spanOf(table)], erased).length > 0,
  );
  return table && [table];
}
