import { RemovalPolicy, Validations } from 'aws-cdk-lib';
import { AccessLogFormat } from 'aws-cdk-lib/aws-apigateway';
import { HttpApi, HttpMethod, HttpStage, LogGroupLogDestination } from 'aws-cdk-lib/aws-apigatewayv2';
import { HttpLambdaIntegration } from 'aws-cdk-lib/aws-apigatewayv2-integrations';
import { LogGroup } from 'aws-cdk-lib/aws-logs';
import { Construct } from 'constructs';
import { API_PREFIX } from '../../lib/http/route.ts';
import { type FunctionName, ROUTES } from '../../lib/http/routes/all.ts';
import { VIEWER_PATHS } from '../../lib/http/viewer.ts';
import { customDomain } from './custom-domain.ts';
import type { Options } from './options.ts';
import type { Functions } from './store-function.ts';

/** No header and no query string, so no token and no filter text. */
const ACCESS_LOG = {
  requestId: '$context.requestId',
  time: '$context.requestTime',
  ip: '$context.identity.sourceIp',
  route: '$context.routeKey',
  status: '$context.status',
  bytes: '$context.responseLength',
  latencyMs: '$context.responseLatency',
  error: '$context.integrationErrorMessage',
};

/** The account's quota in the regions where it is lowest. AWS takes no request to raise it. */
const MAX_BURST = 1250;

/** The HTTP API, with one gateway route for each route definition and each file of the viewer. */
export function createApi(parent: Construct, name: string, functions: Functions, options: Options) {
  const scope = new Construct(parent, 'Api');
  const httpApi = new HttpApi(scope, 'Http', { apiName: name, createDefaultStage: false });
  // The API's own name goes on working beside it, so a running job need not move.
  const domain = customDomain(scope, options);
  // AWS adds each access log to one resource policy for the account, of 5,120 characters, and deploys fail once that is
  // full. Names under this prefix share one entry. The name holds the API's id, so that a group that was kept from a
  // removed stack is not in the way of the next.
  const logs = new LogGroup(scope, 'AccessLogs', {
    logGroupName: `/aws/vendedlogs/${name}/${httpApi.apiId}`,
    retention: options.logRetentionDays,
    // Nor may one from a deploy that failed be in the way.
    removalPolicy: options.keepData ? RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE : RemovalPolicy.DESTROY,
  });
  new HttpStage(scope, 'Stage', {
    httpApi,
    autoDeploy: true,
    domainMapping: domain && { domainName: domain },
    throttle: { rateLimit: options.throttlePerSec, burstLimit: Math.min(MAX_BURST, options.throttlePerSec * 2) },
    accessLogSettings: {
      destination: new LogGroupLogDestination(logs),
      format: AccessLogFormat.custom(JSON.stringify(ACCESS_LOG)),
    },
  });

  for (const [functionName, routes] of Object.entries(ROUTES)) {
    const handler = functions[functionName as FunctionName];
    const integration = new HttpLambdaIntegration(functionName, handler, { scopePermissionToRoute: false });
    for (const { method, path } of routes) {
      httpApi.addRoutes({ methods: [HttpMethod[method]], path: API_PREFIX + path, integration });
    }
    if (functionName !== 'observe') continue;
    for (const path of VIEWER_PATHS) httpApi.addRoutes({ methods: [HttpMethod.GET], path, integration });
  }
  Validations.of(scope).acknowledge({
    id: 'AwsSolutions-APIG4',
    reason: 'The functions check tokens with the same code as the local server. An authorizer would add an invocation.',
  });
  return { httpApi, domain };
}
