import { type Environment, readSettings } from '../../lib/base/settings.ts';
import { openRuntime } from '../../lib/library/open-runtime.ts';
import type { TableRuntime } from '../../lib/store/state/runtime.ts';

/** Opens a storage, by default that of the settings, for one piece of work. To write a folder is to own it, and to make it. */
export async function withStorage<T>(
  env: Environment,
  uri: string | undefined,
  use: 'read' | 'write',
  work: (runtime: TableRuntime) => Promise<T>,
): Promise<T> {
  const settings = readSettings(env);
  const storageUri = uri ?? settings.storageUri;
  const runtime = await openRuntime({ ...settings, storageUri }, env, { readOnly: use === 'read' });
  return work(runtime).finally(() => runtime.objects.close());
}
