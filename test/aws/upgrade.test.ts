import { afterAll, expect } from 'vitest';
import { longTest } from '../support/size.ts';
import { removeOutputs, synthesize } from './synthesize.ts';

afterAll(removeOutputs);

// What a deployed stack holds. CloudFormation replaces a resource whose logical id changes, a bucket or a secret
// that is given a name, and an API whose protocol changes. It makes a new token if the recipe for it changes.

const TOKEN = { GenerateSecretString: { ExcludePunctuation: true, PasswordLength: 48 }, Name: undefined };
const RELEASED = {
  ServiceBucket91D6FFCF: ['S3::Bucket', { BucketName: undefined, BucketNamePrefix: undefined }],
  ServicereadTokenF5E1373B: ['SecretsManager::Secret', TOKEN],
  ServicewriteToken215553B0: ['SecretsManager::Secret', TOKEN],
  ServiceadminToken36D2EED0: ['SecretsManager::Secret', TOKEN],
  ServiceApiHttp7646083B: ['ApiGatewayV2::Api', { ProtocolType: 'HTTP', DisableExecuteApiEndpoint: undefined }],
  // A second `$default` stage could not be made beside the first.
  ServiceApiStage9DF9AEE1: ['ApiGatewayV2::Stage', { StageName: '$default' }],
} as const;

longTest.for([
  ['dev', {}],
  ['prod', {}],
  ['prod', { domainName: 'rollouts.example.com', hostedZoneId: 'Z123' }],
] as const)('an upgrade of %s with %j replaces neither the bucket, the tokens nor the API', ([env, settings]) => {
  const { resources } = synthesize(env, settings);
  for (const [id, [type, fixed]] of Object.entries(RELEASED)) {
    const [found] = resources(type, id);
    expect(found?.id).toBe(id);
    for (const [name, value] of Object.entries(fixed)) expect(found[name], `${name} of ${id}`).toEqual(value);
  }
});
