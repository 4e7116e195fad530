import { hasCode } from '../../lib/base/errors.ts';
import { storePath } from './store-path.ts';
import { jsonBody, type Transport } from './transport.ts';

export interface CreateOptions {
  /** A store that exists is opened. It keeps its tags and gains these, and `config` takes the place of its own. */
  readonly existOk?: boolean;
  /** The run's settings: any JSON, of up to 1 MiB. */
  readonly config?: unknown;
  readonly tags?: readonly string[];
}

/** False if the store may have been there all along. */
export async function createStore(transport: Transport, name: string, options: CreateOptions): Promise<boolean> {
  const { existOk = false, config, tags } = options;
  const doneIf = existOk ? undefined : 'ALREADY_EXISTS';
  try {
    await transport.bytes({ method: 'POST', path: '/rollouts', ...jsonBody({ name, config, tags }), doneIf });
    return true;
  } catch (error) {
    if (!existOk || !hasCode(error, 'ALREADY_EXISTS')) throw error;
  }
  if (config !== undefined || tags !== undefined)
    await transport.bytes({ method: 'PATCH', path: storePath(name), ...jsonBody({ config, add_tags: tags }) });
  return false;
}
