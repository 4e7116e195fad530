import { randomBytes, randomUUID } from 'node:crypto';
import { CreateBucketCommand, S3Client } from '@aws-sdk/client-s3';
import type { ScheduledEvent } from 'aws-lambda';
import type { TokenLevel } from '../../../../lib/http/access.ts';
import type { FunctionName } from '../../../../lib/http/routes/all.ts';
import type { ObjectStore } from '../../../../lib/storage/object-store.ts';
import { S3Store } from '../../../../lib/storage/s3.ts';
import { parseS3Location, type S3Location } from '../../../../lib/storage/s3-location.ts';
import type { Job } from '../../../../lib/store/run/schedule.ts';
import { Api } from '../../../support/api.ts';
import type { Bucket } from '../../../support/minio.ts';
import { DeployedFunction, type Host } from './deployed-function.ts';
import { startGateway } from './gateway.ts';
import { requireInvokePermission } from './policy.ts';
import { Queues } from './queues.ts';
import { roleCredentials } from './role-credentials.ts';
import { startS3Proxy } from './s3-calls.ts';
import { type Account, startStandIns } from './stand-ins.ts';
import { ACCOUNT, REGION, synthesize, type Template } from './template.ts';

export interface Deployment extends Account {
  /** Sends the admin token, unless a request has an `authorization` of its own. */
  readonly api: Api;
  readonly anonymous: Api;
  readonly tokens: Readonly<Record<TokenLevel, string>>;
  readonly functions: Readonly<Record<FunctionName, DeployedFunction>>;
  /** The bucket, behind the functions' backs. */
  readonly objects: ObjectStore;
  /** Fires a job's EventBridge rule, and delivers the messages that are due at once. */
  tick(job: Job): Promise<void>;
  close(): Promise<void>;
}

/** Synthesizes the dev stack, and stands it up on loopback as its template describes it. */
export async function deploy(host: Host, minio: Bucket): Promise<Deployment> {
  const template = await synthesize('dev', host.outdir);
  const location = parseS3Location(`s3://${template.outputs.Bucket}`, minio.env);
  await createBucket(location);
  const credentials = await roleCredentials(location);

  const functions = Object.fromEntries(
    template.all('Lambda::Function').flatMap((resource) => {
      const name = /^Rollout Store: (\w+)$/.exec(resource.Description)?.[1];
      return name ? [[name, new DeployedFunction(resource, host)]] : [];
    }),
  ) as Deployment['functions'];
  const functionAt = (refOrArn: string): DeployedFunction => {
    const found = Object.values(functions).find(({ resource }) => [resource.ref, resource.arn].includes(refOrArn));
    if (!found) throw new Error(`The template has no function ${refOrArn}`);
    return found;
  };
  const secrets = new Map(
    template.all('SecretsManager::Secret').map(({ arn }) => [arn, randomBytes(24).toString('hex')]),
  );
  const tokenIn = (output: string): string => secrets.get(template.outputs[output] ?? '') ?? '';
  const tokens = {
    read: tokenIn('ReadTokenSecret'),
    write: tokenIn('WriteTokenSecret'),
    admin: tokenIn('AdminTokenSecret'),
  };
  const account = { template, secrets, functionAt, queues: new Queues(template, functionAt) };

  const objects = new S3Store(location);
  const signedIn = await startGateway(template, functionAt, tokens.admin);
  const anonymous = await startGateway(template, functionAt);
  const opened: { close(): Promise<void> }[] = [objects, signedIn, anonymous];
  for (const fn of Object.values(functions)) {
    const s3 = await startS3Proxy(location.endpoint ?? '', (call) => fn.calls.push(call));
    const standIns = await startStandIns(account, (call) => fn.calls.push(call));
    const stopWatching = fn.connections.watch([s3.url, standIns.url]);
    opened.push({ close: () => fn.close().finally(stopWatching) }, s3, standIns);
    fn.s3 = s3;
    Object.assign(fn.access, credentials, {
      AWS_EC2_METADATA_DISABLED: 'true',
      AWS_CONFIG_FILE: '/dev/null',
      AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
      AWS_ENDPOINT_URL: s3.url,
      AWS_ENDPOINT_URL_SQS: standIns.url,
      AWS_ENDPOINT_URL_LAMBDA: standIns.url,
      AWS_ENDPOINT_URL_SECRETS_MANAGER: standIns.url,
    });
  }

  return {
    ...account,
    api: new Api(signedIn.url),
    anonymous: new Api(anonymous.url),
    tokens,
    functions,
    objects,
    async tick(job) {
      await fireRule(template, job, functionAt);
      await account.queues.deliver();
    },
    async close() {
      await Promise.all(opened.map((one) => one.close()));
    },
  };
}

async function createBucket({ bucket, endpoint, region, credentials }: S3Location): Promise<void> {
  const client = new S3Client({ endpoint, region, credentials, forcePathStyle: true });
  await client.send(new CreateBucketCommand({ Bucket: bucket })).finally(() => client.destroy());
}

async function fireRule(template: Template, job: Job, functionAt: Account['functionAt']): Promise<void> {
  const rule = template.all('Events::Rule').find((one) => one.Description.endsWith(job) && one.State === 'ENABLED');
  if (!rule) throw new Error(`The template has no rule for ${job}`);
  const event: ScheduledEvent = {
    version: '0',
    id: randomUUID(),
    'detail-type': 'Scheduled Event',
    source: 'aws.events',
    account: ACCOUNT,
    time: new Date().toISOString().replace(/\.\d+/, ''),
    region: REGION,
    resources: [rule.arn],
    detail: {},
  };
  for (const { Arn, Input } of rule.Targets) {
    requireInvokePermission(template, Arn, 'events.amazonaws.com', (source) => source === rule.arn);
    await functionAt(Arn).invoke(Input ? JSON.parse(Input) : event);
  }
}
