import type { Environment } from '../../lib/base/settings.ts';
import { logEvent } from '../../lib/store/state/log.ts';
import { startServer } from './server.ts';

/** Serves until SIGINT or SIGTERM. */
export async function serve(env: Environment): Promise<void> {
  const server = await startServer(env, { report: logEvent, warn: (message) => console.warn(`Warning: ${message}`) });
  // Under npm, one Ctrl-C arrives twice, so a second signal must not cut the shutdown short.
  const stopped = new Promise((resolve) => process.on('SIGINT', resolve).on('SIGTERM', resolve));
  console.log(`Rollout Store is listening on ${server.url}`);
  await stopped;
  await server.close();
}
