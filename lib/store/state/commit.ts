// The manifest is the only commit point, and changes by conditional write alone.
// A write has three outcomes: landed, refused and unknown. After the last two, read again and decide afresh.

import { quote, RolloutStoreError } from '../../base/errors.ts';
import { NEWEST_FORMAT } from '../../format/features.ts';
import { checkInvariants } from '../../format/invariants.ts';
import { bornAt, manifestKey, nameOf } from '../../format/keys.ts';
import { encodeManifest, isNamed, type Manifest } from '../../format/manifest.ts';
import { backOff, type Runtime, type Snapshot, type Store } from './runtime.ts';
import { type LiveSnapshot, noticeDeletion, readSnapshot, requireWriter } from './snapshot.ts';

const MAX_UNKNOWN_OUTCOMES = 3;
const MAX_ATTEMPTS = 30;

type Decision<T> = { result: T } | { write: Uint8Array; result: (etag: string) => T };

/** Calls `decide` on ever newer manifests until it answers a result, or the bytes it answers are written. */
export async function swapManifest<S extends Snapshot | undefined, T>(
  runtime: Runtime,
  name: string,
  start: S,
  reread: () => Promise<S>,
  decide: (snapshot: S) => Decision<T> | Promise<Decision<T>>,
): Promise<T> {
  let snapshot: S = start;
  let unknowns = 0;
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const decision = await decide(snapshot);
    if (!('write' in decision)) return decision.result;
    if (snapshot?.manifest) requireWriter(runtime, snapshot.manifest);
    try {
      const etag = await runtime.objects.swap(manifestKey(name), decision.write, snapshot?.tagged.etag);
      if (etag !== undefined) return decision.result(etag);
    } catch (error) {
      if (++unknowns === MAX_UNKNOWN_OUTCOMES) throw error;
      runtime.report('commit_unknown', { name, error });
    }
    if (attempt > 0) await backOff(runtime, attempt);
    snapshot = await reread();
  }
  throw new RolloutStoreError('OVERLOADED', `Too many jobs are changing the store ${quote(name)}. Send again.`);
}

export interface Change {
  /** The new table or file, if the change names one. */
  readonly table?: string;
  /** For a change that names no table and would otherwise always apply: whether this manifest already holds it. */
  isIn?(manifest: Manifest): boolean;
  /** Undefined if the change no longer applies. It may be called more than once. */
  apply(manifest: Manifest): Manifest | undefined;
}

/** Answers the manifest that holds the change, or undefined if the change is lost or cannot be told from lost. */
export function commit(store: Store, start: LiveSnapshot, change: Change): Promise<LiveSnapshot | undefined> {
  const { storeId } = store;
  const reread = (): Promise<LiveSnapshot> => readSnapshot(store).catch((error) => noticeDeletion(store, error));
  return swapManifest<LiveSnapshot, LiveSnapshot | undefined>(store, nameOf(storeId), start, reread, (snapshot) => {
    const current = snapshot.manifest;
    if (change.table ? isNamed(current, change.table) : snapshot !== start && change.isIn?.(current)) {
      store.report('commit_found_landed', { storeId });
      return { result: snapshot };
    }
    // A sweep may have deleted such a table while its job stalled.
    if (change.table && bornAt(change.table) < current.floor) {
      store.report('below_floor', { storeId, table: change.table });
      return { result: undefined };
    }
    const changed = change.apply(current);
    if (!changed) return { result: undefined };
    if (current.revision !== start.manifest.revision) store.report('commit_reapplied', { storeId });
    const manifest = {
      ...changed,
      format: NEWEST_FORMAT,
      revision: current.revision + 1,
      updatedMs: store.clock.nowMs(),
    };
    checkInvariants(manifest, current);
    return writing(store, manifest);
  });
}

/** The decision to write this manifest, and to remember it once written. */
export function writing(
  runtime: Runtime,
  manifest: Manifest,
): { write: Uint8Array; result: (etag: string) => LiveSnapshot } {
  const [body, seenMs] = [encodeManifest(manifest), runtime.clock.nowMs()];
  return {
    write: body,
    result: (etag) => {
      const snapshot = { manifest, tagged: { body, etag }, seenMs };
      runtime.manifests.set(nameOf(manifest.storeId), snapshot);
      return snapshot;
    },
  };
}
