import { sum } from '../../base/lists.ts';
import { hiddenIn, pendingErasures } from '../../format/hiding.ts';
import { damagedOf, generationsOf, rowCountOf, spanOf, versionOf } from '../../format/manifest.ts';
import type { Observation } from '../../shapes/store.ts';
import { loadAttempts } from '../files/attempts.ts';
import type { Runtime } from '../state/runtime.ts';
import { guessStore, openStore } from '../state/snapshot.ts';
import { listWal } from '../state/wal.ts';

/** `row_count + unflushed_rows` is never below the number of acknowledged ids, damaged segments and hidden records aside. */
export async function observe(runtime: Runtime, name: string): Promise<Observation> {
  for (;;) {
    const store = await guessStore(runtime, name);
    // LIST first. The other way round, a seal in between would hide its rows from both.
    const { segments } = await listWal(store);
    const [, { manifest }] = await openStore(runtime, name);
    if (manifest.storeId !== store.storeId) continue;
    const attempts = await loadAttempts(store, manifest);
    const sealed = new Set(manifest.sealed);
    const unflushed = segments.filter((segment) => !sealed.has(segment.name));
    return {
      row_count: rowCountOf(manifest),
      unflushed_rows: sum(unflushed, (segment) => segment.rows),
      unflushed_segments: unflushed.length,
      flush_lag_ms: unflushed[0] ? Math.max(0, Math.round(runtime.clock.nowMs() - unflushed[0].writtenMs)) : 0,
      pending_wal_generations: generationsOf(manifest).length,
      fragment_count: manifest.tables.length,
      version: versionOf(manifest),
      attempt: attempts.current,
      last_updated: manifest.updatedMs,
      bytes: sum(manifest.tables, (table) => table.bytes),
      duplicate_rows: manifest.duplicateRows,
      conflicting_rows: manifest.conflictingRows,
      fenced_rows: manifest.fencedRows ?? 0,
      rejected_segments: manifest.rejectedSegments,
      tables: manifest.tables.map((table) => runtime.objects.uri(table.path)),
      hidden: [...hiddenIn(manifest, attempts)],
      rewinds: attempts.rewinds.map(({ to, version, step, atMs }) => ({
        to,
        version,
        ...(step !== undefined && { step }),
        ...(atMs !== undefined && { at: Math.floor(atMs) }),
      })),
      pending_erasures: pendingErasures(manifest),
      damaged_tables: damagedOf(manifest).map((table) => ({
        uri: runtime.objects.uri(table.path),
        ...spanOf(table),
        reason: table.damage ?? '',
      })),
    };
  }
}
