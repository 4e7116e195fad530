import type { APIGatewayProxyEventV2, APIGatewayProxyStructuredResultV2, Context } from 'aws-lambda';
import type { Hono } from 'hono';
import { MIB } from '../base/limits.ts';
import type { Environment } from '../base/settings.ts';
import { tokenGate } from '../http/access.ts';
import { createApp } from '../http/app.ts';
import type { Route } from '../http/route.ts';
import { s3Signer } from '../http/s3-urls.ts';
import type { Runtime } from '../store/state/runtime.ts';
import { remoteSealer } from './remote-sealer.ts';
import type { FunctionRuntime } from './runtime.ts';
import { cachedTokens, secretsManagerReader } from './secret-tokens.ts';
import { startInvocation } from './telemetry.ts';

// Not Hono's adapter: that one takes the path to be encoded, and sends JSON of any size as text.

/** A read that is not done by then says so, before the gateway gives up. */
const ANSWER_WITHIN_MS = 26_000;

export function httpHandler<R extends Runtime>(
  routes: readonly Route<R>[],
  runtime: R & FunctionRuntime,
  env: Environment,
  pages?: Hono,
) {
  const gate = tokenGate(cachedTokens(secretsManagerReader(env), runtime.clock), runtime.clock);
  const app = createApp(routes, { runtime, sealer: remoteSealer(env), signer: s3Signer(runtime.objects) }, gate);
  if (pages) app.route('/', pages);
  return async (event: APIGatewayProxyEventV2, context?: Context) => {
    startInvocation(context);
    return toResult(await app.fetch(toRequest(event), { requestId: event.requestContext.requestId }));
  };
}

function toRequest({
  rawPath,
  rawQueryString,
  headers,
  body,
  isBase64Encoded,
  requestContext,
}: APIGatewayProxyEventV2): Request {
  // An HTTP API decodes the path before it hands it over, so escape again whatever a URL would misread.
  const path = rawPath.replace(/[?#\\\s]|%(?![0-9a-f]{2})/gi, encodeURIComponent);
  const { method } = requestContext.http;
  const usable = Object.entries(headers).filter((header): header is [string, string] =>
    /^[\t -\xff]*$/.test(header[1] ?? '\n'),
  );
  return new Request(`https://${requestContext.domainName}${path}?${rawQueryString}`, {
    method,
    headers: usable,
    signal: AbortSignal.timeout(ANSWER_WITHIN_MS),
    body:
      body && method !== 'GET' && method !== 'HEAD'
        ? Buffer.from(body, isBase64Encoded ? 'base64' : 'utf8')
        : undefined,
  });
}

async function toResult(reply: Response): Promise<APIGatewayProxyStructuredResultV2> {
  const body = Buffer.from(await reply.arrayBuffer());
  // Text is escaped once more on its way out, which could double it past Lambda's 6 MB. Base64 adds a sure third.
  const isText = body.length === 0 || (reply.headers.get('content-type') === 'application/json' && body.length <= MIB);
  return {
    statusCode: reply.status,
    headers: Object.fromEntries(reply.headers),
    body: body.toString(isText ? 'utf8' : 'base64'),
    isBase64Encoded: !isText,
  };
}
