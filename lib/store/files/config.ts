// A store's config is JSON text in a write-once file. The manifest only names it, since every add reads the manifest.

import { crc32 } from 'node:zlib';
import { RolloutStoreError } from '../../base/errors.ts';
import { MIB } from '../../base/limits.ts';
import { configKey } from '../../format/keys.ts';
import { isNamed, type Manifest } from '../../format/manifest.ts';
import { CONFIG_BYTES } from '../../shapes/catalog.ts';
import type { Store } from '../state/runtime.ts';
import { readSnapshot } from '../state/snapshot.ts';
import { fetchNamed } from './named-file.ts';

/** A store that has this config has no file. */
export const NO_CONFIG = 'null';
export const CONFIG_LOST =
  "the store's config is missing or changed; put it back from a copy, or set the whole config again";

export function checkConfigSize(config: string): void {
  const bytes = Buffer.byteLength(config);
  if (bytes <= CONFIG_BYTES) return;
  const cure = `it may have ${CONFIG_BYTES / MIB} MiB, so keep what is large elsewhere`;
  throw new RolloutStoreError('TOO_LARGE', `config: would have ${bytes} bytes as JSON; ${cure}`);
}

/** Answers what the manifest needs to name the file. `manifest` is the one from which the change started. */
export async function writeConfig(store: Store, manifest: Manifest, config: string): Promise<Manifest['config']> {
  if (config === NO_CONFIG) return undefined;
  const [path, body] = [configKey(store.storeId, manifest.revision, store.randomId()), Buffer.from(config)];
  await store.objects.put(path, body);
  return { path, crc32: crc32(body) };
}

/** Undefined if the file is missing or changed. */
export async function fetchConfig(store: Store, { config: file }: Manifest): Promise<string | undefined> {
  if (!file) return NO_CONFIG;
  const body = await fetchNamed(store, file);
  return typeof body === 'string' ? undefined : new TextDecoder().decode(body);
}

/** With the manifest that names it, which is a later one if this one's file has been replaced and swept. */
export async function readConfig(store: Store, manifest: Manifest): Promise<{ manifest: Manifest; config: string }> {
  const config = await fetchConfig(store, manifest);
  if (config !== undefined) return { manifest, config };
  const [path, fresh] = [manifest.config?.path ?? '', (await readSnapshot(store)).manifest];
  if (!isNamed(fresh, path)) return readConfig(store, fresh);
  throw new RolloutStoreError('INTERNAL', `${store.objects.uri(path)}: ${CONFIG_LOST}`);
}
