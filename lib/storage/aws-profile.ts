// The SDK marks both of these lookups as internal. test/storage/profile.test.ts fails if one moves.

import { S3Client } from '@aws-sdk/client-s3';
import { loadConfig, NODE_REGION_CONFIG_FILE_OPTIONS, NODE_REGION_CONFIG_OPTIONS } from '@smithy/core/config';
import { hushSdk } from './s3.ts';
import type { AwsProfile } from './s3-location.ts';

/** What the SDK finds in the process's variables and AWS profile. It makes no request. */
export async function readAwsProfile(): Promise<AwsProfile> {
  hushSdk();
  // The SDK's own default is to ask the instance's metadata, which takes a second to fail anywhere else.
  const region = loadConfig({ ...NODE_REGION_CONFIG_OPTIONS, default: '' }, NODE_REGION_CONFIG_FILE_OPTIONS);
  return { region: await region(), endpoint: await new S3Client({}).config.serviceConfiguredEndpoint?.() };
}
