import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { deadlineIn } from '../../lib/base/clock.ts';
import { hasCode, invalid, messageOf, quote } from '../../lib/base/errors.ts';
import { JOB_WORK_MS } from '../../lib/base/limits.ts';
import { type Environment, readSettings, scheduleWarning, wholeNumber } from '../../lib/base/settings.ts';
import { isLoopback, loopbackGate, readTokens, tokenGate } from '../../lib/http/access.ts';
import { createApp } from '../../lib/http/app.ts';
import { folderUrls } from '../../lib/http/folder-urls.ts';
import { ALL_ROUTES } from '../../lib/http/routes/all.ts';
import { s3Signer } from '../../lib/http/s3-urls.ts';
import { viewerApp } from '../../lib/http/viewer.ts';
import { openRuntime } from '../../lib/library/open-runtime.ts';
import { S3Store } from '../../lib/storage/s3.ts';
import { findWork } from '../../lib/store/run/schedule.ts';
import { sharedSealer } from '../../lib/store/run/shared-sealer.ts';
import type { Report } from '../../lib/store/state/events.ts';
import type { TableRuntime } from '../../lib/store/state/runtime.ts';
import { readViewer } from '../viewer-files.ts';
import { runTimers, tryJob } from './timers.ts';
import { refuseUnreadable } from './unreadable-request.ts';

/** How long a shutdown waits for requests in progress. */
const DRAIN_MS = 5000;

export interface LocalServer {
  readonly url: string;
  /** Finishes the requests in progress, and seals what this server wrote. */
  close(): Promise<void>;
}

export interface ServerOptions {
  readonly report?: Report;
  readonly warn?: (message: string) => void;
}

/** Every route, the viewer and both schedules, in this process. */
export async function startServer(env: Environment, options: ServerOptions = {}): Promise<LocalServer> {
  const settings = readSettings(env);
  const [host, port] = [env.HOST || '127.0.0.1', wholeNumber(env, 'PORT', 65_535) ?? 3000];
  const tokens = readTokens(env);
  if (!tokens && !isLoopback(host)) {
    throw invalid(
      `HOST is ${quote(host)}; use 127.0.0.1, or set ROLLOUT_READ_TOKEN, ROLLOUT_WRITE_TOKEN or ROLLOUT_ADMIN_TOKEN`,
    );
  }
  const warning = scheduleWarning(settings);
  if (warning) options.warn?.(warning);

  const written = new Set<string>();
  const report: Report = (event, details) => {
    if (event === 'added' && details.storeId) written.add(details.storeId);
    options.report?.(event, details);
  };
  const runtime = await openRuntime(settings, env, { report });
  const urls =
    runtime.objects instanceof S3Store ? { sign: s3Signer(runtime.objects), app: undefined } : folderUrls(runtime);
  const gate = tokens ? tokenGate(async () => tokens, runtime.clock) : loopbackGate;
  const app = createApp(ALL_ROUTES, { runtime, sealer: sharedSealer(runtime), signer: urls.sign }, gate);
  if (urls.app) app.route('/', urls.app);
  app.route('/', viewerApp(readViewer, urls.sign));
  const server = createServer(getRequestListener(app.fetch, { overrideGlobalObjects: false }));
  server.on('clientError', refuseUnreadable);
  try {
    await listen(server, host, port);
  } catch (error) {
    await runtime.objects.close();
    throw error;
  }
  const stop = new AbortController();
  const timers = runTimers(runtime, settings, stop.signal);

  const shutDown = async (): Promise<void> => {
    try {
      stop.abort();
      await Promise.all([drain(server), timers]);
      await sealWritten(runtime, written);
    } finally {
      await runtime.objects.close();
    }
  };
  let closing: Promise<void> | undefined;
  const address = `${host.includes(':') ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`;
  return { url: `http://${address}`, close: () => (closing ??= shutDown()) };
}

async function listen(server: Server, host: string, port: number): Promise<void> {
  try {
    await once(server.listen(port, host), 'listening');
  } catch (error) {
    if (hasCode(error, 'EADDRINUSE'))
      throw invalid(`PORT ${port} is in use; stop what listens there, or set PORT to another`);
    throw invalid(`Cannot listen on HOST ${quote(host)}, PORT ${port}: ${messageOf(error)}`);
  }
}

async function drain(server: Server): Promise<void> {
  const closed = once(server.close(), 'close');
  // A kept-alive connection stays open after its last reply.
  const closeIdle = setInterval(() => server.closeIdleConnections(), 20);
  const giveUp = setTimeout(() => server.closeAllConnections(), DRAIN_MS);
  await closed;
  clearInterval(closeIdle);
  clearTimeout(giveUp);
}

/** What fails here is still durable, and the next flush seals it. */
async function sealWritten(runtime: TableRuntime, written: ReadonlySet<string>): Promise<void> {
  const deadline = deadlineIn(runtime.clock, JOB_WORK_MS);
  for (const storeId of written.size > 0 ? await findWork(runtime, 'flush') : [])
    if (written.has(storeId)) await tryJob(runtime, 'flush', storeId, deadline);
}
