import { randomUUID } from 'node:crypto';
import { type Context, Hono } from 'hono';
import * as z from 'zod/mini';
import { deadlineIn } from '../base/clock.ts';
import { invalid, quote, RolloutStoreError } from '../base/errors.ts';
import { LIMITS, REQUEST_WORK_MS } from '../base/limits.ts';
import { checksumOf } from '../format/checksum.ts';
import { replyKey } from '../format/keys.ts';
import type { Report } from '../store/state/events.ts';
import type { Runtime } from '../store/state/runtime.ts';
import type { Gate } from './access.ts';
import { parseBody, readBody } from './body.ts';
import { type Caller, requireAccess, requireStore, scopeOf } from './caller.ts';
import { parseQuery } from './parameters.ts';
import { errorReply, Payload, seeOther } from './replies.ts';
import { API_PREFIX, type Call, type Route, type Services } from './route.ts';
import { originOf } from './transfers.ts';

/** A route that takes no body refuses any key, or a `dry_run` that it does not know would be carried out. */
const NO_KEYS = z.strictObject({});

export type App = Hono<{ Bindings: { requestId?: string } }>;

/** Serves these routes, each behind the gate. The local server passes them all, and each function passes its own. */
export function createApp<R extends Runtime>(routes: readonly Route<R>[], services: Services<R>, gate: Gate): App {
  const app: App = new Hono();
  for (const route of routes) {
    app.on(route.method, API_PREFIX + route.path.replace(/\{(\w+)\}/g, ':$1'), async (context) => {
      const requestId = context.env?.requestId ?? randomUUID();
      const name = context.req.param('name');
      let scope: string | undefined;
      const report: Report = (event, details) =>
        services.runtime.report(event, { requestId, store: name?.slice(0, 128), scope, ...details });
      const reply = await gate(context.req.raw, route.access)
        .then((caller) => {
          if (caller.access !== 'none') scope = scopeOf(caller);
          requireAccess(caller, route.access);
          if (name !== undefined) requireStore(caller, name);
          return answer(route, { ...services, runtime: { ...services.runtime, report } }, caller, context);
        })
        .catch((error) => errorReply(error, report));
      report('answered', { route: `${route.method} ${route.path}`, status: reply.status });
      reply.headers.set('x-request-id', requestId);
      return reply;
    });
  }
  app.notFound(({ req }) =>
    errorReply(
      new RolloutStoreError(
        'NOT_FOUND',
        `There is no route ${req.method} ${quote(req.path)}; routes start with ${API_PREFIX}`,
      ),
    ),
  );
  return app;
}

async function answer<R extends Runtime>(
  route: Route<R>,
  services: Services<R>,
  caller: Caller,
  { req }: Context,
): Promise<Response> {
  const url = new URL(req.url);
  checkEscapes(url);
  const param = (name: string): string => req.param(name) ?? '';
  const { wireBytes = LIMITS.wireBytes, workMs = REQUEST_WORK_MS } = services;
  const signUrl: Call<R>['signUrl'] = (request) => services.signer({ ...request, origin: originOf(req.raw) });
  const result = await route.handle({
    ...services,
    wireBytes,
    workMs,
    deadline: deadlineIn(services.runtime.clock, workMs),
    request: req.raw,
    caller,
    name: param('name'),
    param,
    query: parseQuery(route.query, url.searchParams),
    body: route.rawBody ? {} : parseBody(route.body ?? NO_KEYS, await readBody(req.raw, wireBytes)),
    signUrl,
  });
  if (result instanceof Response) return result;

  const payload = result instanceof Payload ? result : new Payload(JSON.stringify(result));
  if (payload.body.length <= wireBytes) return payload.toResponse(route.status);
  const { objects, randomId } = services.runtime;
  const key = replyKey(param('name'), randomId() + randomId());
  await objects.put(key, payload.body);
  return seeOther(await signUrl({ method: 'GET', key, contentType: payload.contentType }), {
    ...payload.headers,
    checksum: `crc32:${checksumOf(payload.body)}`,
  });
}

/** Left alone, a bad escape would quietly turn into other text, and name another record. */
function checkEscapes(url: URL): void {
  try {
    decodeURIComponent(url.pathname + url.search);
  } catch {
    throw invalid('The URL has a bad % escape; percent-encode each value as UTF-8');
  }
}
