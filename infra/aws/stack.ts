import { Annotations, type App, CfnOutput, Stack, Validations } from 'aws-cdk-lib';
import { AwsSolutionsChecks } from 'cdk-nag';
import { quote } from '../../lib/base/errors.ts';
import { type Environment, wholeNumber } from '../../lib/base/settings.ts';
import { type RolloutStoreServiceProps, VARIABLES } from './options.ts';
import { RolloutStoreService } from './service.ts';
import { capitalized } from './store-function.ts';

/** One entry of `environments` in cdk.json. */
interface EnvironmentConfig extends RolloutStoreServiceProps {
  readonly account?: string | null;
  readonly region?: string | null;
}

/** The stack of the environment that `-c env=…` names. The local server's variables override its settings. */
export function createStack(app: App, env: Environment): Stack {
  const environments: Record<string, EnvironmentConfig> = app.node.tryGetContext('environments') ?? {};
  const name = String(app.node.tryGetContext('env') ?? 'dev');
  if (!Object.hasOwn(environments, name)) {
    throw new Error(
      `There is no environment ${quote(name)} in cdk.json; use -c env= with one of ${Object.keys(environments).join(', ')}`,
    );
  }
  const { account, region, ...configured } = environments[name] as EnvironmentConfig;
  const stack = new Stack(app, `RolloutStore-${name}`, {
    description: `Rollout Store (${name})`,
    env: { account: account ?? undefined, region: region ?? undefined },
    terminationProtection: configured.keepData !== false,
    tags: { 'rollout-store:environment': name },
  });

  if (stack.terminationProtection && !configured.alarmEmail) {
    Annotations.of(stack).addWarningV2(
      'rollout-store:no-alarm-email',
      `The alarms of ${name} reach nobody; set its alarmEmail in cdk.json, or subscribe to the AlarmTopic output.`,
    );
  }

  const overrides: Record<string, number> = {};
  for (const [setting, variable] of Object.entries(VARIABLES)) {
    const value = wholeNumber(env, variable);
    if (value === undefined) continue;
    overrides[setting] = value;
    Annotations.of(stack).addInfo(`${variable}=${value} overrides ${setting} in cdk.json`);
  }
  const service = new RolloutStoreService(stack, 'Service', { ...configured, ...overrides });

  new CfnOutput(stack, 'Url', { value: service.url, description: 'ROLLOUT_URL' });
  if (service.domainTarget) {
    new CfnOutput(stack, 'DomainTarget', { value: service.domainTarget, description: 'Where the domain has to point' });
  }
  new CfnOutput(stack, 'Bucket', { value: service.bucket.bucketName });
  new CfnOutput(stack, 'AlarmTopic', { value: service.alarmTopic.topicArn });
  for (const [level, secret] of Object.entries(service.tokens)) {
    const id = `${capitalized(level)}TokenSecret`;
    new CfnOutput(stack, id, { value: secret.secretArn, description: `The secret that holds the ${level} token` });
  }
  Validations.of(app).addPlugins(new AwsSolutionsChecks(app));
  return stack;
}
