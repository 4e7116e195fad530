import type { Manifest } from '../../format/manifest.ts';
import type { CreateRequest } from '../../shapes/catalog.ts';
import { checkConfigSize, NO_CONFIG, writeConfig } from '../files/config.ts';
import { createStore } from '../state/catalog.ts';
import type { Runtime } from '../state/runtime.ts';

/** The store has its config and tags from its first moment. */
export async function createRun(
  runtime: Runtime,
  { name, tags = [], config = NO_CONFIG }: CreateRequest,
): Promise<{ manifest: Manifest; config: string }> {
  checkConfigSize(config);
  const manifest = await createStore(runtime, name, async (empty) => ({
    ...empty,
    tags: tags.length > 0 ? [...new Set(tags)] : undefined,
    config: await writeConfig({ ...runtime, storeId: empty.storeId }, empty, config),
  }));
  return { manifest, config };
}
