// A merge replaces neighbouring tables with one base table that holds the same records at the same positions, less any
// that are erased. It commits only if all of them are still named, and deletes nothing: they are retired, for a later sweep.

import { type Deadline, hasPassed } from '../../base/clock.ts';
import { sum } from '../../base/lists.ts';
import { intersect, subtract } from '../../base/spans.ts';
import { withErased } from '../../format/hiding.ts';
import { kindOf } from '../../format/keys.ts';
import { type Manifest, spanOf, type TableEntry, versionOf, visibleRowsOf } from '../../format/manifest.ts';
import { unlessUnusable } from '../pending/damage.ts';
import { dueBaseMerges, dueGenerationMerge, dueRewrite, sizeOf } from '../pending/merge-plan.ts';
import { retire } from '../pending/retirement.ts';
import { putPendingSign } from '../pending/sign.ts';
import { commit } from '../state/commit.ts';
import { backOff, type TableStore } from '../state/runtime.ts';
import { type LiveSnapshot, readSnapshot } from '../state/snapshot.ts';
import { piecesOf, writeBaseTable } from './base-table.ts';

export interface MergeResult {
  readonly generations: number;
  readonly tablesRemoved: number;
  readonly tablesAdded: number;
  readonly complete: boolean;
}

export const NOTHING_MERGED: MergeResult = { generations: 0, tablesRemoved: 0, tablesAdded: 0, complete: true };

const isGeneration = ({ path }: TableEntry): boolean => kindOf(path) === 'generations';

/**
 * Merges the generations that `start` names, oldest first, and then the base tables that are due. With `erases`, it also
 * rewrites the tables that hold erased records, however large.
 */
export async function merge(
  store: TableStore,
  start: LiveSnapshot,
  deadline: Deadline,
  { erases, hasSealed }: { erases: boolean; hasSealed: boolean },
): Promise<MergeResult> {
  const result = { ...NOTHING_MERGED };
  let snapshot = start;
  for (let [attempts, losses] = [0, 0]; ; attempts++) {
    const { manifest } = snapshot;
    const run =
      nextRun(store, manifest, versionOf(start.manifest), deadline) ?? (erases ? dueRewrite(manifest) : undefined);
    if (!run) return result;
    // The first attempt ignores the deadline, so that every job makes progress. But base tables can be large, so a job
    // that has spent its time on sealing leaves those alone.
    const isOwed = attempts === 0 && (!hasSealed || run.some(isGeneration));
    if (!isOwed && hasPassed(deadline)) return { ...result, complete: false };
    const merged = await mergeRun(store, snapshot, run, deadline);
    if (merged) {
      result.generations += merged.inputs.filter(isGeneration).length;
      result.tablesRemoved += merged.inputs.length;
      result.tablesAdded += merged.added;
    } else {
      store.report('merge_lost', { storeId: store.storeId });
      await backOff(store, ++losses);
    }
    snapshot = merged?.snapshot ?? (await readSnapshot(store));
  }
}

function nextRun(store: TableStore, manifest: Manifest, upTo: number, deadline: Deadline): TableEntry[] | undefined {
  const { bounds } = store;
  const budgetBytes = Math.min(bounds.mergeBytes, deadline.remainingMs() * bounds.mergeBytesPerMs);
  // A run too large for this job's time waits for a scheduled one, which has more.
  const fits = (run: TableEntry[]): boolean => hasPassed(deadline) || sum(run, sizeOf) <= budgetBytes;
  return dueGenerationMerge(manifest, upTo, budgetBytes) ?? dueBaseMerges(manifest, bounds).find(fits);
}

/** Undefined if another job got there first, or a table turned out to be damaged. */
async function mergeRun(
  store: TableStore,
  start: LiveSnapshot,
  run: readonly TableEntry[],
  deadline: Deadline,
): Promise<{ snapshot: LiveSnapshot; inputs: readonly TableEntry[]; added: number } | undefined> {
  const { storeId } = store;
  const { erased = [] } = start.manifest;
  await putPendingSign(store, start.manifest);
  const built = await unlessUnusable(store, run, async () => {
    const pieces = await piecesOf(store, run, erased);
    if (pieces.length === 0) return { table: undefined, inputs: run };
    const { table, copied } = await writeBaseTable(store, start.manifest, pieces, { deadline });
    const next = pieces[copied.length];
    if (next) store.report('merge_cut_short', { storeId });
    return { table, inputs: next ? run.slice(0, run.indexOf(next.slice.table)) : run };
  });
  if (!built) return undefined;

  const { table, inputs } = built;
  const snapshot = await commit(store, start, {
    table: table?.path,
    apply: (manifest) => {
      // As they are now: more of their records may be hidden than when the merge began.
      const current = manifest.tables.filter(({ path }) => inputs.some((input) => input.path === path));
      if (current.length < inputs.length) return undefined;
      // If one was marked since, seals may have stored its ids again, and only a repair looks for those.
      if (table && current.some(({ damage }) => damage)) return undefined;
      const outputs = table ? [{ ...table, hiddenRows: table.rows - sum(current, visibleRowsOf) || undefined }] : [];
      const merged = {
        ...manifest,
        tables: manifest.tables.toSpliced(manifest.tables.indexOf(current[0] as TableEntry), inputs.length, ...outputs),
        retired: retire(store, manifest.retired, inputs),
        merges: manifest.merges + 1,
      };
      return withErased(merged, subtract(manifest.erased ?? [], intersect(erased, inputs.map(spanOf))));
    },
  });
  if (!snapshot) return undefined;
  for (const input of inputs) store.idHashes.delete(input.path);
  store.report('merged', { storeId, tables: inputs.length, rows: table?.rows ?? 0, bytes: table?.bytes ?? 0 });
  return { snapshot, inputs, added: table ? 1 : 0 };
}
