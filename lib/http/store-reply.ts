import { attemptOf } from '../format/attempts.ts';
import { nameOf } from '../format/keys.ts';
import { type Manifest, versionOf } from '../format/manifest.ts';
import { JsonText, stringifyJson } from '../record/json/values.ts';
import type { StoreInfo } from '../shapes/store.ts';
import { storeUri } from '../store/state/catalog.ts';
import type { Runtime } from '../store/state/runtime.ts';
import { Payload } from './replies.ts';

/** The config goes out as the JSON that was stored. */
export function storeReply(runtime: Runtime, { manifest, config }: { manifest: Manifest; config?: string }): Payload {
  const name = nameOf(manifest.storeId);
  const info: StoreInfo = {
    name,
    uri: storeUri(runtime, name),
    version: versionOf(manifest),
    attempt: attemptOf(manifest),
    tags: manifest.tags ?? [],
    config: config === undefined ? undefined : new JsonText(config),
  };
  return new Payload(stringifyJson(info));
}
