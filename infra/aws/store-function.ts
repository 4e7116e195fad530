import { Duration, Size, Stack, Validations } from 'aws-cdk-lib';
import { PolicyStatement, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import { LogGroup } from 'aws-cdk-lib/aws-logs';
import type { Bucket, CfnBucket } from 'aws-cdk-lib/aws-s3';
import { Construct } from 'constructs';
import { tokenizerKey } from '../../lib/format/keys.ts';
import type { FunctionName } from '../../lib/http/routes/all.ts';
import { functionCode } from './bundle.ts';
import { type Options, removalPolicyOf } from './options.ts';

const TABLES = ['generations', 'base'];
const LEASES = 'transfers/turns';
const CONFIGS = 'base/*.config';
const JOB = {
  GetObject: ['stores', 'wal', ...TABLES, LEASES],
  // A job that outlives its store marks it for another purge.
  PutObject: ['stores', ...TABLES, 'rejected', 'trash', LEASES],
  DeleteObject: ['wal', ...TABLES, 'rejected'],
};

/**
 * What each function may do, by prefix. No function can delete a manifest, and only cleanup a blob. A name with a `*` is
 * that of single files among the tables, for a function that may not touch those.
 */
const GRANTS: Record<FunctionName, Partial<Record<keyof typeof JOB, string[]>>> = {
  add: {
    GetObject: ['stores', 'wal', 'transfers', 'base/*.erased'],
    PutObject: ['wal', 'blobs', 'transfers', tokenizerKey('*')],
    DeleteObject: ['transfers/uploads'],
  },
  observe: { GetObject: ['stores', 'wal', 'base/*.attempts', CONFIGS] },
  read: { GetObject: ['stores', ...TABLES, 'blobs', 'rejected', 'transfers'], PutObject: ['transfers'] },
  admin: {
    GetObject: ['stores', CONFIGS],
    PutObject: ['stores', 'trash', CONFIGS, 'generations/*.pending'],
    DeleteObject: [CONFIGS],
  },
  flush: { ...JOB, PutObject: [...JOB.PutObject, 'transfers'] },
  // An erasure rewrites what was set aside, and deletes payloads and transfers.
  cleanup: {
    ...JOB,
    GetObject: [...JOB.GetObject, 'trash', 'rejected', 'blobs'],
    DeleteObject: [...JOB.DeleteObject, 'blobs', 'trash', 'transfers'],
  },
};

const SMALL_MEMORY_MB = 512;
/** A merge builds its table, of 4 GiB at most, on the function's own disk, beside the table that it is reading. */
const JOB_DISK = Size.gibibytes(10);

export const capitalized = (name: string): string => name.replace(/^./, (first) => first.toUpperCase());

export type Functions = Record<FunctionName, lambda.Function>;

/** One function, with a role and a log group of its own. */
export function createFunction(
  parent: Construct,
  name: FunctionName,
  bucket: Bucket,
  options: Options,
): lambda.Function {
  const scope = new Construct(parent, capitalized(name));
  const role = new Role(scope, 'Role', { assumedBy: new ServicePrincipal('lambda.amazonaws.com') });
  const logs = new LogGroup(scope, 'Logs', {
    retention: options.logRetentionDays,
    removalPolicy: removalPolicyOf(options),
  });
  logs.grantWrite(role);
  // On the whole bucket: without it, S3 answers 403 for a missing key, where the protocol needs 404.
  role.addToPolicy(new PolicyStatement({ actions: ['s3:ListBucket'], resources: [bucket.bucketArn] }));
  const bucketId = Stack.of(scope).getLogicalId(bucket.node.defaultChild as CfnBucket);
  for (const [action, names] of Object.entries(GRANTS[name])) {
    const patterns = names.map((keys) => (keys.includes('*') ? keys : `${keys}/*`));
    const resources = patterns.map((pattern) => bucket.arnForObjects(pattern));
    role.addToPolicy(new PolicyStatement({ actions: [`s3:${action}`], resources }));
    for (const pattern of patterns) {
      Validations.of(role).acknowledge({
        id: `AwsSolutions-IAM5[Resource::<${bucketId}.Arn>/${pattern}]`,
        reason: 'Keys are made at run time, so a grant can be no narrower than the prefix of one kind of object.',
      });
    }
  }

  const isJob = name === 'flush' || name === 'cleanup';
  const handler = new lambda.Function(scope, 'Function', {
    description: `Rollout Store: ${name}`,
    runtime: lambda.Runtime.NODEJS_24_X,
    // LanceDB's arm64 binary is too large for Lambda.
    architecture: lambda.Architecture.X86_64,
    code: functionCode(name),
    handler: 'index.handler',
    memorySize: name === 'observe' || name === 'admin' ? SMALL_MEMORY_MB : options.memoryMb,
    timeout: isJob ? Duration.minutes(15) : Duration.seconds(29),
    ephemeralStorageSize: isJob ? JOB_DISK : undefined,
    role,
    logGroup: logs,
  });

  Validations.of(handler).acknowledge({
    id: 'AwsSolutions-L1',
    reason: 'Node 24 is the runtime on which the bundles and their native binary are tested.',
  });
  return handler;
}
