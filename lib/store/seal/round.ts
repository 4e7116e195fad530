import type { Deadline } from '../../base/clock.ts';
import { gainFeatures } from '../../format/features.ts';
import { withErasure } from '../../format/hiding.ts';
import { unlessUnusable } from '../pending/damage.ts';
import { isPaused } from '../pending/pause.ts';
import { commitPending } from '../pending/sign.ts';
import { commit } from '../state/commit.ts';
import type { TableStore } from '../state/runtime.ts';
import type { LiveSnapshot } from '../state/snapshot.ts';
import type { WalListing } from '../state/wal.ts';
import type { Obstacle } from './intake.ts';
import type { SealPlan } from './plan.ts';
import { prepareSeal } from './prepare.ts';

export interface Round {
  readonly snapshot: LiveSnapshot;
  readonly rows: number;
  /** How many of the plan's segments it got to. */
  readonly taken: number;
}

/** One commit of a seal. Undefined if another job got there first. It adds to `left` what has to stay in the WAL. */
export async function sealRound(
  store: TableStore,
  { start, listing, plan }: { start: LiveSnapshot; listing: WalListing; plan: SealPlan },
  left: Map<string, Obstacle>,
  deadline: Deadline,
): Promise<Round | undefined> {
  const prepared = await unlessUnusable(store, start.manifest.tables, () =>
    prepareSeal(store, start.manifest, plan, deadline),
  );
  if (!prepared) return undefined;
  const { table, intake } = prepared;
  const { segments, duplicates, dropped, damaged, fenced } = intake;
  const [conflicts, taken] = [intake.conflicts.length, segments.length + intake.left.size];
  for (const [segment, obstacle] of intake.left) {
    left.set(segment, obstacle);
    if (typeof obstacle !== 'string')
      store.report('segment_held', { storeId: store.storeId, segment, table: obstacle.path });
  }
  if (segments.length === 0) return { snapshot: start, rows: 0, taken };

  // Only an erasure removes a payload.
  const hasDropped = dropped.hasPayload;
  const snapshot = await (hasDropped ? commitPending : commit)(store, start, {
    table: table?.path,
    apply: (manifest) => {
      if (manifest.sealedAt !== start.manifest.sealedAt || isPaused(store, manifest)) return undefined;
      return {
        ...gainFeatures(hasDropped ? withErasure(manifest, store.clock.nowMs()) : manifest, 'reader', [
          ...intake.features,
        ]),
        ...prepared.named,
        tables: table ? [...manifest.tables, table] : manifest.tables,
        sealed: [...mightExist(manifest.sealed, listing), ...segments],
        sealedAt: manifest.revision + 1,
        lastRejection: prepared.rejection ?? manifest.lastRejection,
        duplicateRows: manifest.duplicateRows + duplicates,
        conflictingRows: manifest.conflictingRows + conflicts,
        fencedRows: (manifest.fencedRows ?? 0) + fenced.length || undefined,
        rejectedSegments: manifest.rejectedSegments + damaged.length,
      };
    },
  });
  if (!snapshot) return undefined;

  const [{ storeId }, rows] = [store, table?.rows ?? 0];
  store.report('sealed', { storeId, rows, segments: segments.length, duplicates });
  if (conflicts > 0) store.report('conflicts_rejected', { storeId, rows: conflicts });
  if (fenced.length > 0) store.report('rows_fenced', { storeId, rows: fenced.length });
  if (dropped.erased > 0) store.report('erased_rows_dropped', { storeId, rows: dropped.erased });
  if (dropped.stale > 0) store.report('stale_segment_dropped', { storeId, rows: dropped.stale });
  for (const segment of damaged) store.report('segment_rejected', { storeId, ...segment });
  return { snapshot, rows, taken };
}

function mightExist(sealed: readonly string[], { segments, isWhole }: WalListing): string[] {
  const listed = new Set(segments.map(({ name }) => name));
  const last = segments.at(-1)?.name ?? '';
  return sealed.filter((name) => listed.has(name) || (!isWhole && name > last));
}
