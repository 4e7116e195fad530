import { afterAll, describe, expect, test } from 'vitest';
import { prefixOf } from '../../lib/format/keys.ts';
import { ROUTES } from '../../lib/http/routes/all.ts';
import { removeOutputs, synthesize } from './synthesize.ts';

afterAll(removeOutputs);

const { template, resources } = synthesize('prod');
const capital = (name: string) => name.replace(/^./, (first) => first.toUpperCase());
const idOf = (type: string, part: string): string => resources(type, part)[0].id;
const arnOf = (type: string, part: string) => ({ 'Fn::GetAtt': [idOf(type, part), 'Arn'] });

/** Each action of a function's role, with the key pattern if it is on objects: `s3:PutObject /wal/*`. */
function grantsOf(name: string): string[] {
  const [{ PolicyDocument }] = resources('IAM::Policy', `Service${capital(name)}Role`);
  return PolicyDocument.Statement.flatMap(({ Action, Resource }: Record<string, unknown>) => {
    const patterns = [Resource].flat().map((resource) => /"([^"]*\*[^"]*)"/.exec(JSON.stringify(resource))?.[1] ?? '');
    return [Action].flat().flatMap((action) => patterns.map((pattern) => `${action} ${pattern}`.trim()));
  });
}
const changesOf = (name: string) => grantsOf(name).filter((grant) => /^s3:(?!GetObject |ListBucket$)/.test(grant));
const whoMay = (grant: string) => Object.keys(ROUTES).filter((name) => grantsOf(name).includes(grant));

describe('the roles', () => {
  test('each function has its own, with no managed policy, no wildcard action and no grant on every key', () => {
    for (const name of Object.keys(ROUTES)) {
      const role = `Service${capital(name)}Role`;
      expect(resources('Lambda::Function', `${capital(name)}Function`)[0].Role).toEqual(arnOf('IAM::Role', role));
      expect(resources('IAM::Role', role)[0].ManagedPolicyArns).toBeUndefined();
      for (const grant of grantsOf(name))
        expect(grant).toMatch(
          /^\w+:\w+( (\/\w+)+\/\*(\/tokenizer\.json\.gz|\.erased|\.attempts|\.config|\.pending)?)?$/,
        );
    }
  });

  test('add cannot change a manifest, and deletes only uploads', () => {
    expect(changesOf('add').sort()).toEqual([
      's3:DeleteObject /transfers/uploads/*',
      ...['base/*/tokenizer.json.gz', 'blobs/*', 'transfers/*', 'wal/*'].map((keys) => `s3:PutObject /${keys}`),
    ]);
  });

  test('observe cannot write, and read only its large replies', () => {
    expect(changesOf('observe')).toEqual([]);
    expect(changesOf('read')).toEqual(['s3:PutObject /transfers/*']);
  });

  test('admin can change a config, and no table', () => {
    const keys = ['base/*.config', 'generations/*.pending', 'stores/*', 'trash/*'];
    expect(changesOf('admin').sort()).toEqual([
      's3:DeleteObject /base/*.config',
      ...keys.map((pattern) => `s3:PutObject /${pattern}`),
    ]);
  });

  test('nothing can delete a manifest, only cleanup a blob, and none can change a token', () => {
    expect(whoMay('s3:DeleteObject /stores/*')).toEqual([]);
    expect(whoMay('s3:DeleteObject /blobs/*')).toEqual(['cleanup']);
    expect(whoMay('lambda:InvokeFunction')).toEqual(['add', 'read']);
    expect(JSON.stringify(resources('IAM::Policy'))).not.toMatch(/secretsmanager:(?!Get|Describe)/);
  });
});

describe('the bucket', () => {
  const [bucket] = resources('S3::Bucket');

  test('is private, encrypted, TLS-only and not versioned', () => {
    expect(Object.values(bucket.PublicAccessBlockConfiguration)).toEqual([true, true, true, true]);
    expect(JSON.stringify(bucket.BucketEncryption)).toContain('AES256');
    expect(bucket.VersioningConfiguration).toBeUndefined();
    expect(resources('S3::BucketPolicy')[0].PolicyDocument.Statement).toMatchObject([
      { Effect: 'Deny', Action: 's3:*', Condition: { Bool: { 'aws:SecureTransport': 'false' } } },
    ]);
  });

  test('lets a browser follow a signed URL to read, and bring no header', () => {
    expect(bucket.CorsConfiguration.CorsRules).toEqual([{ AllowedMethods: ['GET'], AllowedOrigins: ['*'] }]);
  });

  test('expires only transfers and unfinished uploads, and tiers only large, lasting objects', () => {
    expect(bucket.LifecycleConfiguration.Rules).toEqual([
      ...(['base', 'blobs'] as const).map((kind) => ({
        Status: 'Enabled',
        Prefix: prefixOf(kind, '').slice(0, -1),
        ObjectSizeGreaterThan: String(512 * 1024),
        Transitions: [{ StorageClass: 'INTELLIGENT_TIERING', TransitionInDays: 1 }],
      })),
      { Status: 'Enabled', Prefix: 'transfers/', ExpirationInDays: 1 },
      { Status: 'Enabled', AbortIncompleteMultipartUpload: { DaysAfterInitiation: 1 } },
    ]);
    // An object in an archive tier has to be restored before it can be read.
    expect(bucket.IntelligentTieringConfigurations).toBeUndefined();
  });
});

describe.each([
  ['Flush', 'rate(1 minute)', 60],
  ['Cleanup', 'rate(5 minutes)', 300],
])('the %s schedule', (job, rate, periodSecs) => {
  const [handler] = resources('Lambda::Function', `${job}Function`);

  test('ticks its function, and drops a tick that the next has overtaken', () => {
    expect(resources('Events::Rule', job)).toMatchObject([
      { ScheduleExpression: rate, Targets: [{ Arn: arnOf('Lambda::Function', handler.id) }] },
    ]);
    expect(resources('Lambda::EventInvokeConfig', job)).toMatchObject([{ MaximumEventAgeInSeconds: periodSecs }]);
  });

  test('leaves room for requests, and does not give up on a message that is throttled a few times', () => {
    expect(resources('Lambda::EventSourceMapping', job)[0].ScalingConfig).toEqual({ MaximumConcurrency: 50 });
    expect(resources('SQS::Queue', job)[0].RedrivePolicy.maxReceiveCount).toBeGreaterThanOrEqual(5);
  });

  test('is watched for a timeout, which Lambda dates from the start of the invocation', () => {
    const [{ Metrics, EvaluationPeriods, DatapointsToAlarm }] = resources('CloudWatch::Alarm', 'FailedJobs');
    const { Period } = Metrics.find(({ Id }: { Id: string }) => Id === job.toLowerCase()).MetricStat;
    // The start may fall at the very beginning of a period.
    expect((EvaluationPeriods - 1) * Period).toBeGreaterThan(handler.Timeout);
    expect(DatapointsToAlarm).toBe(1);
  });

  test('gives each store an invocation of its own, and dead-letters what keeps failing', () => {
    const [queue] = resources('SQS::Queue', job);
    expect(resources('Lambda::EventSourceMapping', job)).toMatchObject([
      { BatchSize: 1, FunctionResponseTypes: ['ReportBatchItemFailures'], EventSourceArn: arnOf('SQS::Queue', job) },
    ]);
    expect(queue.FifoQueue).toBeUndefined();
    expect(queue.VisibilityTimeout).toBeGreaterThan(handler.Timeout);
    expect(queue.RedrivePolicy.deadLetterTargetArn).toEqual(arnOf('SQS::Queue', 'DeadLetters'));
    // A message that expired first would never reach the dead-letter queue.
    expect(queue.MessageRetentionPeriod).toBeGreaterThan(queue.VisibilityTimeout * queue.RedrivePolicy.maxReceiveCount);
  });
});

describe('monitoring', () => {
  const service = resources('Lambda::Function')[0].Environment.Variables.POWERTOOLS_SERVICE_NAME;

  test.each([
    ['FlushLag', 'breaching', ['FlushLagMs', service]],
    ['CleanupLag', 'breaching', ['CleanupLagMs', service]],
    ['FailedJobs', 'notBreaching', ['"MetricName":"FailedJobs"', service, 'FlushFunction', 'CleanupFunction']],
    ['DeadLetters', 'notBreaching', [idOf('SQS::Queue', 'DeadLetters')]],
    ['ServerErrors', 'notBreaching', ['"5xx"', idOf('ApiGatewayV2::Api', '')]],
    ['RejectedSegments', 'notBreaching', ['"MetricName":"RejectedSegments"', service]],
    ['DamagedTables', 'notBreaching', ['"MetricName":"DamagedTables"', service]],
  ])('%s notifies the topic, is on the dashboard, and takes silence as %s', (name, TreatMissingData, watched) => {
    const [alarm] = resources('CloudWatch::Alarm', name);
    expect(alarm).toMatchObject({ TreatMissingData, AlarmActions: [{ Ref: idOf('SNS::Topic', '') }] });
    for (const text of watched) expect(JSON.stringify(alarm)).toContain(text);
    expect(JSON.stringify(resources('CloudWatch::Dashboard'))).toContain(alarm.id);
  });

  test('CloudWatch may publish to the topic', () => {
    expect(resources('SNS::TopicPolicy')[0].PolicyDocument.Statement).toContainEqual(
      expect.objectContaining({ Effect: 'Allow', Principal: { Service: 'cloudwatch.amazonaws.com' } }),
    );
  });

  test("the access log takes no room in the account's resource policy, and its name is not used twice", () => {
    const [{ id, LogGroupName, DeletionPolicy }] = resources('Logs::LogGroup', 'Api');
    expect(resources('ApiGatewayV2::Stage')[0].AccessLogSettings.DestinationArn).toEqual(arnOf('Logs::LogGroup', id));
    expect(LogGroupName['Fn::Join'][1]).toEqual([
      `/aws/vendedlogs/${service}/`,
      { Ref: idOf('ApiGatewayV2::Api', '') },
    ]);
    expect(DeletionPolicy).toBe('RetainExceptOnCreate');
  });

  test('the access log has the request id', () => {
    expect(resources('ApiGatewayV2::Stage')[0].AccessLogSettings.Format).toContain('$context.requestId');
  });
});

test('the gateway has one permission for each function, which holds for this API alone', () => {
  const granted = resources('Lambda::Permission').filter(({ Principal }) => Principal === 'apigateway.amazonaws.com');
  expect(granted).toHaveLength(6);
  for (const { SourceArn } of granted)
    expect(SourceArn['Fn::Join'][1].slice(-2)).toEqual([{ Ref: idOf('ApiGatewayV2::Api', '') }, '/*/*/*']);
});

test('the outputs give the URL, the bucket and where the tokens are', () => {
  const outputs = template.findOutputs('*');
  expect(outputs.Url?.Value).toEqual({ 'Fn::GetAtt': [idOf('ApiGatewayV2::Api', ''), 'ApiEndpoint'] });
  expect(outputs.Bucket?.Value).toEqual({ Ref: idOf('S3::Bucket', '') });
  for (const level of ['read', 'write', 'admin']) {
    expect(outputs[`${capital(level)}TokenSecret`]?.Value).toEqual({ Ref: idOf('SecretsManager::Secret', level) });
  }
});
