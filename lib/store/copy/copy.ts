// A copy puts the files that the destination lacks, then swaps in the manifest, and only then deletes what that no longer
// needs. So an interrupted copy leaves the earlier one whole. It only reads the source, which may be in use.

import { quote, RolloutStoreError } from '../../base/errors.ts';
import { NEWEST_FORMAT } from '../../format/features.ts';
import { hidingsAt, pendingErasures } from '../../format/hiding.ts';
import { manifestKey, nameOf, trashKey } from '../../format/keys.ts';
import { forksOf, isPlainCopy, sharedBy } from '../../format/lineage.ts';
import { encodeManifest, type Manifest, rowCountOf, versionOf } from '../../format/manifest.ts';
import { hasPendingWork, putPendingSign } from '../pending/sign.ts';
import type { Runtime, Snapshot, Store, TableRuntime } from '../state/runtime.ts';
import { fetchSnapshot, openStore, readSnapshot, requireWriter, untilDone } from '../state/snapshot.ts';
import { listWal } from '../state/wal.ts';
import { FileCopier } from './files.ts';

export interface CopyResult {
  readonly version: number;
  readonly row_count: number;
  readonly sent_files: number;
  readonly sent_bytes: number;
  readonly deleted_files: number;
  /** While this is above 0, the copy too has bytes of erased records. */
  readonly pending_erasures: number;
  /** Payloads, or the list of erased rollouts, that the source needs and lacks. The copy keeps those that it has. */
  readonly lost_in_source: readonly string[];
}

export async function copyStore(from: Runtime, to: TableRuntime, name: string): Promise<CopyResult> {
  const [source] = await openStore(from, name);
  const target = { ...to, storeId: source.storeId };
  const files = new FileCopier(source, target);
  return untilDone(source, async ({ manifest }) => {
    requireWriter(source, manifest);
    const earlier = await fetchSnapshot(to, name);
    await requireOverwritable(target, earlier, manifest);
    if (!(await files.sendNamed(manifest.attempts)) || !(await files.sendNamed(manifest.config))) return undefined;
    const sent = await files.sendAllOf(manifest, earlier?.manifest).catch(async (error) => {
      // Another copy may have committed, and deleted what this one had sent.
      if ((await fetchSnapshot(to, name))?.tagged.etag === earlier?.tagged.etag) throw error;
    });
    if (!sent) return undefined;
    const { unneeded, lost } = sent;
    // An erasure since may have deleted a payload that this manifest still shows.
    if ((await readSnapshot(source)).manifest.hidings !== manifest.hidings) return undefined;

    const revision = Math.max(manifest.revision, (earlier?.manifest?.revision ?? -1) + 1);
    const copy: Manifest = {
      ...manifest,
      format: NEWEST_FORMAT,
      revision,
      // A merge at the destination may have written a table that is about to be deleted, and must not name it afterwards.
      floor: revision,
      sealed: [],
      retired: [],
      copied: [versionOf(manifest), hidingsAt(manifest), to.randomId()],
      copiedUpdates: manifest.updates,
      forks: forksOf(manifest),
    };
    if (hasPendingWork(target, copy)) await putPendingSign(target, copy);
    if (!(await to.objects.swap(manifestKey(name), encodeManifest(copy), earlier?.tagged.etag))) return undefined;
    if (unneeded.length > 0) await to.objects.delete(unneeded);
    return {
      version: versionOf(copy),
      row_count: rowCountOf(copy),
      sent_files: files.sent.files,
      sent_bytes: files.sent.bytes,
      deleted_files: unneeded.length,
      pending_erasures: pendingErasures(copy),
      lost_in_source: lost.map((key) => from.objects.uri(key)),
    };
  });
}

/** The destination must have nothing that the source lacks. A cleanup there changes no record, and does no harm. */
async function requireOverwritable(target: Store, earlier: Snapshot | undefined, source: Manifest): Promise<void> {
  const name = nameOf(target.storeId);
  const refuse = (what: string, cure = 'Copy to another place, or delete that store first'): RolloutStoreError =>
    new RolloutStoreError('ALREADY_EXISTS', `${target.objects.uri(manifestKey(name))} ${what}. ${cure}.`);
  const there = earlier?.manifest;
  if (await target.objects.head(trashKey(target.storeId)))
    throw refuse('was deleted, and cleanup is still purging it', 'Copy to another place, or wait for that');
  if (!there) return;
  if (there.storeId !== source.storeId) throw refuse(`is a different store named ${quote(name)}`);
  if (!isPlainCopy(there) || (await listWal(target, 1)).segments.length > 0)
    throw refuse('is the original, or a copy that has been written to, and may have records that the source lacks');
  const { version, hidings } = sharedBy(there, source);
  if (versionOf(there) > version || hidingsAt(there) > hidings)
    throw refuse(`is a newer copy than the source, or one that has gone another way since version ${version}`);
  const isAlike =
    there.config?.crc32 === source.config?.crc32 && String(there.tags ?? []) === String(source.tags ?? []);
  if (!isAlike && (there.updates !== there.copiedUpdates || (there.updates ?? 0) > (source.updates ?? 0)))
    throw refuse('has a config or tags that the source lacks', 'Give both the same, or copy to another place');
}
