import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { onTestFinished } from 'vitest';
import { systemClock } from '../../lib/base/clock.ts';
import { readSettings } from '../../lib/base/settings.ts';
import { loopbackGate } from '../../lib/http/access.ts';
import { createApp } from '../../lib/http/app.ts';
import { folderUrls } from '../../lib/http/folder-urls.ts';
import { ALL_ROUTES } from '../../lib/http/routes/all.ts';
import { openRuntime } from '../../lib/library/open-runtime.ts';
import { sharedSealer } from '../../lib/store/run/shared-sealer.ts';
import type { StoreEvent } from '../../lib/store/state/events.ts';
import type { TableRuntime, TableStore } from '../../lib/store/state/runtime.ts';
import { openStore } from '../../lib/store/state/snapshot.ts';
import { Api } from '../support/api.ts';
import type { TestEnv } from '../support/backends.ts';
import { type HttpProxy, startProxy } from '../support/proxy.ts';

/** A server whose parts a test can reach. Instances share storage and nothing else, as functions do. */
export interface Instance {
  readonly api: Api;
  readonly runtime: TableRuntime;
  readonly events: readonly StoreEvent[];
  /** The store that has this name now, for calling a job directly. */
  open(name?: string): Promise<TableStore>;
  /** Moves this instance's clock ahead. */
  skip(ms: number): void;
}

/** Every route on the real parts, with no schedule, until the test ends. */
export async function startInstance(env: TestEnv, overrides: Partial<TableRuntime> = {}): Promise<Instance> {
  const events: StoreEvent[] = [];
  let aheadMs = 0;
  const opened = await openRuntime(readSettings(env), env, { report: (event) => events.push(event) });
  const runtime = { ...opened, clock: { ...systemClock, nowMs: () => Date.now() + aheadMs }, ...overrides };
  const urls = folderUrls(runtime);
  const app = createApp(ALL_ROUTES, { runtime, sealer: sharedSealer(runtime), signer: urls.sign }, loopbackGate);
  app.route('/', urls.app);
  const server = createServer({ keepAliveTimeout: 0 }, getRequestListener(app.fetch, { overrideGlobalObjects: false }));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(async () => {
    server.close().closeAllConnections();
    await opened.objects.close();
  });
  return {
    api: new Api(`http://127.0.0.1:${(server.address() as AddressInfo).port}`),
    runtime,
    events,
    open: async (name = 'run') => (await openStore(runtime, name))[0],
    skip(ms) {
      aheadMs += ms;
    },
  };
}

/** A proxy in front of the S3 server of `env`, and the same settings by way of it. */
export async function behindProxy(env: TestEnv): Promise<[HttpProxy, TestEnv]> {
  if (!env.AWS_ENDPOINT_URL) throw new Error('Only S3 can be put behind a proxy');
  const proxy = await startProxy(env.AWS_ENDPOINT_URL);
  onTestFinished(() => proxy.close());
  return [proxy, { ...env, AWS_ENDPOINT_URL: proxy.url }];
}
