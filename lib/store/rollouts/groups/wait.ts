import { type Deadline, hasPassed } from '../../../base/clock.ts';
import { hasCode } from '../../../base/errors.ts';
import { type Manifest, versionOf } from '../../../format/manifest.ts';
import type { View } from '../../read/view.ts';
import type { Pace } from '../../search/pace.ts';
import type { Store } from '../../state/runtime.ts';
import { readSnapshot } from '../../state/snapshot.ts';
import { listWal } from '../../state/wal.ts';
import type { Sealer } from '../../write/add.ts';

/** Each look is a LIST and a GET. */
const POLL_MS = 150;

/** Seals the first `most` segments of the WAL, at least. Answers the manifest if there was nothing to seal. */
export async function sealWhatWaits(store: Store, sealer: Sealer, most?: number): Promise<Manifest | undefined> {
  const [{ segments }, { manifest }] = await Promise.all([listWal(store, most), readSnapshot(store)]);
  const sealed = new Set(manifest.sealed);
  const newest = segments.findLast(({ name }) => !sealed.has(name))?.name;
  if (!newest) return manifest;
  // Naming a segment lets ranks that wait at once share one seal.
  await sealer(store.storeId, newest).catch((error) => {
    if (!hasCode(error, 'OVERLOADED')) throw error;
    return store.clock.sleep(POLL_MS);
  });
  return undefined;
}

/** Returns once the store has a later version than the view, or at the deadline. It seals whatever is written meanwhile. */
export async function awaitLaterVersion(
  { store, version }: View,
  sealer: Sealer,
  deadline: Deadline,
  pace: Pace,
): Promise<void> {
  for (;;) {
    await pace.breathe();
    const manifest = await sealWhatWaits(store, sealer, 1);
    if (!manifest) return;
    if (versionOf(manifest) > version || hasPassed(deadline)) return;
    await store.clock.sleep(Math.min(POLL_MS, deadline.remainingMs()));
  }
}
