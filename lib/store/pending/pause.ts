// A rewind or an erasure finds whole rollouts and then commits. A seal in between could add a record to one of them, so
// the commit is refused after any seal. Busy writers would then starve it, so from its second try on it asks seals to wait.

import type { Manifest } from '../../format/manifest.ts';
import { type Change, commit } from '../state/commit.ts';
import type { Store } from '../state/runtime.ts';
import { type LiveSnapshot, unlessOutdated, untilDone } from '../state/snapshot.ts';
import { commitPending } from './sign.ts';

const LEAST_PAUSE_MS = 1000;
const MOST_PAUSE_MS = 20_000;

/** A pause that ends further off than any can is the work of a wrong clock. */
export function isPaused({ clock }: Store, { pausedUntilMs = 0 }: Manifest): boolean {
  const leftMs = pausedUntilMs - clock.nowMs();
  return leftMs > 0 && leftMs <= 2 * MOST_PAUSE_MS;
}

/** Calls `work` until it answers. It commits with `commitUnlessSealed`. */
export function betweenSeals<T>(store: Store, work: (start: LiveSnapshot) => Promise<T | undefined>): Promise<T> {
  let tookMs: number | undefined;
  return untilDone(store, async (seen) => {
    const start = tookMs === undefined ? seen : await pause(store, seen, LEAST_PAUSE_MS + 2 * tookMs);
    const beganMs = store.clock.nowMs();
    const result = await unlessOutdated(store, start.manifest, () => work(start));
    tookMs = store.clock.nowMs() - beganMs;
    return result;
  });
}

export function commitUnlessSealed(
  store: Store,
  start: LiveSnapshot,
  change: Change,
): Promise<LiveSnapshot | undefined> {
  const apply: Change['apply'] = (manifest) =>
    manifest.sealedAt === start.manifest.sealedAt ? change.apply({ ...manifest, pausedUntilMs: undefined }) : undefined;
  return commitPending(store, start, { ...change, apply });
}

async function pause(store: Store, start: LiveSnapshot, ms: number): Promise<LiveSnapshot> {
  store.report('seals_paused', { storeId: store.storeId });
  const pausedUntilMs = store.clock.nowMs() + Math.min(MOST_PAUSE_MS, ms);
  return (await commit(store, start, { apply: (manifest) => ({ ...manifest, pausedUntilMs }) })) as LiveSnapshot;
}
