import { invalid } from '../../base/errors.ts';
import { lengthOf, type Span, spansOf, subtract, unite } from '../../base/spans.ts';
import { erasuresOf, hiddenIn, hidingsAt } from '../../format/hiding.ts';
import { sharedBy } from '../../format/lineage.ts';
import { endOf, type Manifest, type TableEntry, visibleRowsOf } from '../../format/manifest.ts';
import { decodeRows } from '../../record/arrow/decode.ts';
import type { RowWith } from '../../record/fields.ts';
import { loadAttempts } from '../files/attempts.ts';
import { type ErasedList, findErasedList, lists, notesIn } from '../files/erased-list.ts';
import { type Piece, piecesOf } from '../merge/base-table.ts';
import type { TableStore } from '../state/runtime.ts';
import { readSnapshot, untilDone } from '../state/snapshot.ts';
import { findDamage } from '../tables/check.ts';
import { readSpans } from '../tables/slices.ts';

/** What a repair would do about one table. */
export interface TableRepair {
  readonly table: TableEntry;
  readonly reason: string;
  /** Where the pieces are: in the store itself, if the table's rows are intact, or else in the copy. */
  readonly source: TableStore;
  readonly pieces: readonly Piece[];
  /** The positions that it gives up, and how many visible records they have. */
  readonly lost: readonly Span[];
  readonly lostRows: number;
}

/** Reads every file of every table, and changes nothing. */
export async function planRepair(store: TableStore, copy?: TableStore): Promise<TableRepair[]> {
  if (copy && copy.storeId !== store.storeId)
    throw invalid(`--from: ${copy.objects.uri('')} has a different store of this name; give a copy of this one`);
  const intact = new Set<string>();
  return untilDone(store, async ({ manifest }) => {
    const repairs: TableRepair[] = [];
    for (const table of manifest.tables) {
      const reason =
        table.damage ?? (intact.has(table.path) ? undefined : (await findDamage(store.objects, table.path))?.reason);
      if (reason) repairs.push({ table, reason, ...(await salvage(store, manifest, table, copy)) });
      else intact.add(table.path);
    }
    // A table that was merged and swept meanwhile looks lost, and is not.
    const { tables } = (await readSnapshot(store)).manifest;
    return repairs.every(({ table }) => tables.some(({ path }) => path === table.path)) ? repairs : undefined;
  });
}

async function salvage(
  store: TableStore,
  manifest: Manifest,
  table: TableEntry,
  copy: TableStore | undefined,
): Promise<Omit<TableRepair, 'table' | 'reason'>> {
  const gone = unite([
    { from: 0, until: Math.max(table.first, erasuresOf(manifest).before) },
    ...(manifest.erased ?? []),
    ...(manifest.lost ?? []),
    { from: endOf(table), until: Number.POSITIVE_INFINITY },
  ]);
  if (!(await findDamage(store.objects, table.path, { skipsIndexes: true })))
    return {
      source: store,
      pieces: await piecesOf(store, [{ ...table, damage: undefined }], gone),
      lost: [],
      lostRows: 0,
    };

  const { pieces, mayHaveHoles } = copy
    ? await untilDone(copy, (snapshot) => piecesInCopy(store, manifest, copy, snapshot.manifest, gone))
    : { pieces: [], mayHaveHoles: false };
  const [hidden, kept] = [hiddenIn(manifest, await loadAttempts(store, manifest)), keptOf(pieces)];
  const lostRows = visibleRowsOf(table) - lengthOf(subtract(kept, hidden));
  if (lostRows < 0)
    throw invalid(
      `--from: the copy has records at positions from ${table.first} that the store had erased; give a newer copy`,
    );
  // What an earlier state of the store lacks comes after all that it has. Its gaps are the table's own.
  const from = mayHaveHoles && lostRows > 0 ? table.first : (kept.at(-1)?.until ?? table.first);
  const lost = subtract([{ from, until: endOf(table) }], unite([...gone, ...kept]));
  return { source: copy ?? store, pieces, lost, lostRows };
}

export const keptOf = (pieces: readonly Piece[]): Span[] => unite(pieces.flatMap(({ kept }) => kept));

/**
 * The copy's tables may be merged otherwise than the store's, and may hold rollouts that were erased since. If either
 * has been written to on its own, they hold other records from there on. The copy has holes if it alone has hidden some.
 */
async function piecesInCopy(
  store: TableStore,
  manifest: Manifest,
  copy: TableStore,
  copied: Manifest,
  gone: readonly Span[],
): Promise<{ pieces: Piece[]; mayHaveHoles: boolean }> {
  const list = await requireErasedList(store, manifest);
  const shared = sharedBy(manifest, copied);
  const dropped = unite([
    ...gone,
    ...notesIn<Span>(list, 'range'),
    { from: shared.version, until: Number.POSITIVE_INFINITY },
  ]);
  const pieces: Piece[] = [];
  for (const { slice, kept } of await piecesOf(copy, copied.tables, dropped)) {
    const batches = list.size > 0 ? await readSpans(copy, slice.table, ['rollout_id'], kept) : [];
    const erased = decodeRows<RowWith<'rollout_id' | 'position'>>(batches).filter((row) =>
      lists(list, 'rollout_id', row.rollout_id),
    );
    pieces.push({ slice, kept: subtract(kept, spansOf(erased.map(({ position }) => position))) });
  }
  return { pieces: pieces.filter(({ kept }) => kept.length > 0), mayHaveHoles: hidingsAt(copied) > shared.hidings };
}

/** Without it, a restore would bring erased rollouts back. A list that is merely swept has a successor. */
async function requireErasedList(store: TableStore, manifest: Manifest): Promise<ErasedList> {
  const list = await findErasedList(store, manifest);
  if (typeof list !== 'string') return list;
  throw invalid(
    `--from: the list of erased rollouts, ${store.objects.uri(list)}, is missing or changed, so a restore could bring ` +
      'them back. Nothing was changed; put that file back from a copy, or erase those rollouts again',
  );
}
