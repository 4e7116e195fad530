import { Validations } from 'aws-cdk-lib';
import { AccessLogFormat } from 'aws-cdk-lib/aws-apigateway';
import { type DomainName, HttpApi, HttpMethod, HttpStage, LogGroupLogDestination } from 'aws-cdk-lib/aws-apigatewayv2';
import { HttpLambdaIntegration } from 'aws-cdk-lib/aws-apigatewayv2-integrations';
import { Construct } from 'constructs';
import { API_PREFIX } from '../../lib/http/route.ts';
import { type FunctionName, ROUTES } from '../../lib/http/routes/all.ts';
import { VIEWER_PATHS } from '../../lib/http/viewer.ts';
import { customDomain } from './custom-domain.ts';
import { accessLogGroup } from './logs.ts';
import type { Options } from './options.ts';
import type { StoreFunction } from './store-function.ts';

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
export class Api extends Construct {
  readonly httpApi: HttpApi;
  readonly domain: DomainName | undefined;

  constructor(scope: Construct, name: string, functions: Record<FunctionName, StoreFunction>, options: Options) {
    super(scope, 'Api');
    this.httpApi = new HttpApi(this, 'Http', { apiName: name, createDefaultStage: false });
    // The API's own name goes on working beside it, so a running job need not move.
    this.domain = customDomain(this, options);
    new HttpStage(this, 'Stage', {
      httpApi: this.httpApi,
      autoDeploy: true,
      domainMapping: this.domain && { domainName: this.domain },
      throttle: { rateLimit: options.throttlePerSec, burstLimit: Math.min(MAX_BURST, options.throttlePerSec * 2) },
      accessLogSettings: {
        destination: new LogGroupLogDestination(accessLogGroup(this, name, this.httpApi.apiId, options)),
        format: AccessLogFormat.custom(JSON.stringify(ACCESS_LOG)),
      },
    });

    for (const [functionName, routes] of Object.entries(ROUTES)) {
      const { handler } = functions[functionName as FunctionName];
      const integration = new HttpLambdaIntegration(functionName, handler, { scopePermissionToRoute: false });
      for (const { method, path } of routes) {
        this.httpApi.addRoutes({ methods: [HttpMethod[method]], path: API_PREFIX + path, integration });
      }
      if (functionName !== 'observe') continue;
      for (const path of VIEWER_PATHS) this.httpApi.addRoutes({ methods: [HttpMethod.GET], path, integration });
    }
    Validations.of(this).acknowledge({
      id: 'AwsSolutions-APIG4',
      reason:
        'The functions check tokens with the same code as the local server. An authorizer would add an invocation.',
    });
  }
}
