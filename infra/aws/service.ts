import { Annotations, Duration, Names, Validations } from 'aws-cdk-lib';
import { PolicyStatement } from 'aws-cdk-lib/aws-iam';
import {
  BlockPublicAccess,
  Bucket,
  BucketEncryption,
  type CfnBucket,
  HttpMethods,
  StorageClass,
} from 'aws-cdk-lib/aws-s3';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import type { Topic } from 'aws-cdk-lib/aws-sns';
import { Queue, QueueEncryption } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import { scheduleWarning } from '../../lib/base/settings.ts';
import { secretVariable, TOKEN_LEVELS, type TokenLevel } from '../../lib/http/access.ts';
import { type FunctionName, ROUTES } from '../../lib/http/routes/all.ts';
import { SERVICE_VARIABLE } from '../../lib/lambda/metrics.ts';
import { createApi } from './api.ts';
import { createSchedule } from './job-schedule.ts';
import { createMonitoring } from './monitoring.ts';
import { checkOptions, type Options, type RolloutStoreServiceProps, removalPolicyOf, VARIABLES } from './options.ts';
import { createFunction } from './store-function.ts';

export type { RolloutStoreServiceProps };

/** Generations and segments live for minutes. */
const TIERED = ['base/', 'blobs/'];
/** S3 bills each object's move and monitoring. Below about half of this, that costs more than the first cheaper tier saves. */
const TIERED_FROM_BYTES = 512 * 1024;

/** The whole service: bucket, tokens, functions, HTTP API, schedules and alarms. Any number can share an account. */
export class RolloutStoreService extends Construct {
  /** What clients take as `ROLLOUT_URL`. */
  readonly url: string;
  /** With a `domainName`, the host that its DNS record has to point at. */
  readonly domainTarget: string | undefined;
  readonly bucket: Bucket;
  readonly tokens: Readonly<Record<TokenLevel, Secret>>;
  readonly alarmTopic: Topic;

  constructor(scope: Construct, id: string, props: RolloutStoreServiceProps = {}) {
    super(scope, id);
    const options = checkOptions(props);
    const warning = scheduleWarning(options);
    if (warning) Annotations.of(this).addWarningV2('rollout-store:no-schedule', warning);

    const service = Names.uniqueResourceName(this, { maxLength: 100, separator: '-', allowedSpecialCharacters: '-' });
    this.bucket = createBucket(this, options);
    this.tokens = mapNames(TOKEN_LEVELS, (level) => createToken(this, level));

    const environment = {
      ROLLOUT_STORAGE_URI: this.bucket.s3UrlForObject(),
      [SERVICE_VARIABLE]: service,
      ...Object.fromEntries(
        Object.entries(VARIABLES).map(([name, variable]) => [variable, String(options[name as keyof Options])]),
      ),
      ...Object.fromEntries(TOKEN_LEVELS.map((level) => [secretVariable(level), this.tokens[level].secretArn])),
    };
    const functions = mapNames(Object.keys(ROUTES) as FunctionName[], (name) => {
      const fn = createFunction(this, name, this.bucket, options);
      for (const [variable, value] of Object.entries(environment)) fn.addEnvironment(variable, value);
      for (const secret of Object.values(this.tokens)) secret.grantRead(fn);
      return fn;
    });
    // For flush=true and consistent=true.
    const { flush } = functions;
    for (const handler of [functions.add, functions.read]) {
      handler.addEnvironment('ROLLOUT_FLUSH_FUNCTION', flush.functionName);
      handler.addToRolePolicy(
        new PolicyStatement({ actions: ['lambda:InvokeFunction'], resources: [flush.functionArn] }),
      );
    }

    const deadLetters = createDeadLetterQueue(this);
    const schedules = (['flush', 'cleanup'] as const)
      .filter((job) => options[`${job}IntervalSecs`] > 0)
      .map((job) => createSchedule(this, job, functions, deadLetters, options));

    const { httpApi: api, domain } = createApi(this, service, functions, options);
    this.url = domain ? `https://${domain.name}` : api.apiEndpoint;
    this.domainTarget = domain?.regionalDomainName;
    this.alarmTopic = createMonitoring(this, { service, api, functions, schedules, deadLetters }, options.alarmEmail);
  }
}

function mapNames<Name extends string, T>(names: readonly Name[], make: (name: Name) => T): Record<Name, T> {
  return Object.fromEntries(names.map((name) => [name, make(name)])) as Record<Name, T>;
}

/** Not versioned: delete markers would slow every LIST of the WAL. */
function createBucket(scope: Construct, options: Options): Bucket {
  const bucket = new Bucket(scope, 'Bucket', {
    blockPublicAccess: BlockPublicAccess.BLOCK_ALL,
    encryption: BucketEncryption.S3_MANAGED,
    enforceSSL: true,
    // The viewer follows large replies here, from whatever domain serves it. The URL's signature is the credential.
    // No request header is allowed, so a browser cannot bring the token along.
    cors: [{ allowedMethods: [HttpMethods.GET], allowedOrigins: ['*'] }],
    lifecycleRules: [
      ...TIERED.map((prefix) => ({
        prefix,
        // Each move is billed, and most small base tables are merged away within a day.
        transitions: [{ storageClass: StorageClass.INTELLIGENT_TIERING, transitionAfter: Duration.days(1) }],
      })),
      // S3 rounds an expiry up to midnight UTC, so this is 24 to 48 hours.
      { prefix: 'transfers/', expiration: Duration.days(1) },
      { abortIncompleteMultipartUploadAfter: Duration.days(1) },
    ],
    removalPolicy: removalPolicyOf(options),
    autoDeleteObjects: !options.keepData,
  });
  // CloudFormation wants this size as text, and the CDK would write a number.
  for (const rule of TIERED.keys()) {
    const path = `LifecycleConfiguration.Rules.${rule}.ObjectSizeGreaterThan`;
    (bucket.node.defaultChild as CfnBucket).addPropertyOverride(path, String(TIERED_FROM_BYTES));
  }
  Validations.of(bucket).acknowledge({
    id: 'AwsSolutions-S1',
    reason: 'Only the functions and their signed URLs reach the bucket, and the API access log records who asked.',
  });
  return bucket;
}

function createToken(scope: Construct, level: TokenLevel): Secret {
  const secret = new Secret(scope, `${level}Token`, {
    description: `Rollout Store: the ${level} token`,
    generateSecretString: { passwordLength: 48, excludePunctuation: true },
  });
  Validations.of(secret).acknowledge({
    id: 'AwsSolutions-SMG4',
    reason: 'Training runs hold a token for days, so a person rotates it, with an overlap and without a deploy.',
  });
  return secret;
}

function createDeadLetterQueue(scope: Construct): Queue {
  const queue = new Queue(scope, 'DeadLetters', {
    encryption: QueueEncryption.SQS_MANAGED,
    enforceSSL: true,
    retentionPeriod: Duration.days(14),
  });
  Validations.of(queue).acknowledge({ id: 'AwsSolutions-SQS3', reason: 'This is the dead-letter queue.' });
  return queue;
}
