import { randomBytes } from 'node:crypto';
import type { APIGatewayProxyEventV2 } from 'aws-lambda';
import type { DeployedFunction } from './deployed-function.ts';
import { type Listener, listen } from './loopback.ts';
import { requireInvokePermission } from './policy.ts';
import { ACCOUNT, type Json, type Resource, type Template } from './template.ts';

/** An HTTP API passes these as text, and all else as base64. */
const TEXT_TYPES = /^(text\/|application\/(json|xml|javascript))/;

/** The request line and the headers, together. */
const MAX_HEAD_BYTES = 10_240;
const MAX_TIMEOUT_MS = 30_000;

export const integrationOf = (template: Template, route: Resource): Resource =>
  template.one('ApiGatewayV2::Integration', route.Target.replace('integrations/', ''));

/** The template's HTTP API. `token` goes with each request that brings none, as a client's would. */
export function startGateway(
  template: Template,
  functionAt: (arn: string) => DeployedFunction,
  token?: string,
): Promise<Listener> {
  const routes = template.all('ApiGatewayV2::Route').map((route) => {
    const pattern = route.RouteKey.replaceAll('.', '\\.').replace(/\{(\w+)\}/g, '(?<$1>[^/]+)');
    return { route, pattern: new RegExp(`^${pattern}$`) };
  });
  const domainName = new URL(template.outputs.Url ?? '').host;

  return listen(async ({ method = '', url = '', headers: sent, rawHeaders }, body) => {
    if (`${method} ${url} HTTP/1.1${rawHeaders.join('')}`.length > MAX_HEAD_BYTES)
      return { status: 413, body: '{"message":"Request Entity Too Large"}' };
    const { pathname, search, searchParams } = new URL(url, 'http://gateway.invalid');
    const path = decodeURIComponent(pathname);
    const { route, pattern } = routes.find((one) => one.pattern.test(`${method} ${path}`)) ?? {};
    if (!route) return { status: 404, body: '{"message":"Not Found"}' };
    const { IntegrationUri, PayloadFormatVersion, TimeoutInMillis = MAX_TIMEOUT_MS } = integrationOf(template, route);
    requireInvokePermission(template, IntegrationUri, 'apigateway.amazonaws.com', (arn) =>
      arn.endsWith(`:${route.ApiId}/*/*/*`),
    );

    const headers: Record<string, string> = {
      ...(token && { authorization: `Bearer ${token}` }),
      ...(sent as Record<string, string>),
      host: domainName,
      'x-forwarded-for': '127.0.0.1',
      'x-forwarded-port': '443',
      'x-forwarded-proto': 'https',
    };
    const isBase64Encoded = body.length > 0 && !TEXT_TYPES.test(headers['content-type'] ?? '');
    const event: APIGatewayProxyEventV2 = {
      version: PayloadFormatVersion,
      routeKey: route.RouteKey,
      rawPath: path,
      rawQueryString: search.slice(1),
      headers,
      queryStringParameters: search ? Object.fromEntries(searchParams) : undefined,
      pathParameters: pattern?.exec(`${method} ${path}`)?.groups,
      requestContext: {
        accountId: ACCOUNT,
        apiId: route.ApiId,
        domainName,
        domainPrefix: route.ApiId,
        http: { method, path, protocol: 'HTTP/1.1', sourceIp: '127.0.0.1', userAgent: headers['user-agent'] ?? '' },
        requestId: randomBytes(11).toString('base64'),
        routeKey: route.RouteKey,
        stage: '$default',
        time: '01/Jan/2026:00:00:00 +0000',
        timeEpoch: Date.UTC(2026, 0),
      },
      body: body.length > 0 ? body.toString(isBase64Encoded ? 'base64' : 'utf8') : undefined,
      isBase64Encoded,
    };
    // The function runs on after the gateway has given up.
    let timer: NodeJS.Timeout | undefined;
    const result = await new Promise<Json>((resolve, reject) => {
      const startTimer = (): void => {
        timer = setTimeout(resolve, TimeoutInMillis, { statusCode: 503, body: '{"message":"Service Unavailable"}' });
      };
      functionAt(IntegrationUri).invoke(event, startTimer).then(resolve, reject);
    }).finally(() => clearTimeout(timer));
    return {
      status: result.statusCode,
      headers: result.headers,
      body: Buffer.from(result.body ?? '', result.isBase64Encoded ? 'base64' : 'utf8'),
    };
  });
}
