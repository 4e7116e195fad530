import { crc32 } from 'node:zlib';
import { RolloutStoreError } from '../../base/errors.ts';
import { Attempts, attemptsOfFormat2, decodeAttempts, encodeAttempts } from '../../format/attempts.ts';
import { attemptsKey } from '../../format/keys.ts';
import { isNamed, type Manifest } from '../../format/manifest.ts';
import type { Store } from '../state/runtime.ts';
import { readSnapshot } from '../state/snapshot.ts';
import { readNamed } from './named-file.ts';

/** If this manifest's file is swept, a later one begins with the same rewinds. */
export async function loadAttempts(store: Store, manifest: Manifest): Promise<Attempts> {
  if (!manifest.attempts) return attemptsOfFormat2(manifest);
  const attempts = await readNamed(store, manifest.attempts, store.attemptFiles, decodeAttempts);
  if (attempts) return attempts;
  const [{ path, current }, fresh] = [manifest.attempts, (await readSnapshot(store)).manifest];
  if (!isNamed(fresh, path)) return new Attempts((await loadAttempts(store, fresh)).rewinds.slice(0, current));
  store.report('attempts_lost', { storeId: store.storeId, key: path });
  throw new RolloutStoreError(
    'INTERNAL',
    `${store.objects.uri(path)}, which says what the store's rewinds hid, is missing or changed. Put it back from a copy.`,
  );
}

export type AttemptsFile = NonNullable<Manifest['attempts']>;

/** Answers what the manifest needs to name the file. */
export async function writeAttempts(
  store: Store,
  manifest: Manifest,
  attempts: Attempts,
): Promise<{ attempts: AttemptsFile; rewinds: undefined }> {
  const [path, body] = [attemptsKey(store.storeId, manifest.revision, store.randomId()), encodeAttempts(attempts)];
  await store.objects.put(path, body);
  store.attemptFiles.set(path, attempts);
  return { attempts: { path, crc32: crc32(body), current: attempts.current }, rewinds: undefined };
}
