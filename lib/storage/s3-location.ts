import { invalid, quote } from '../base/errors.ts';
import type { Environment } from '../base/settings.ts';

export interface Credentials {
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string;
}

export interface S3Location {
  readonly bucket: string;
  /** Empty, or ends in `/`. */
  readonly prefix: string;
  /** Undefined leaves it to the SDK. */
  readonly region: string | undefined;
  /** An S3-compatible server. */
  readonly endpoint: string | undefined;
  /** Undefined leaves it to the usual AWS chain. */
  readonly credentials: Credentials | undefined;
}

/** All that another client needs to reach the bucket as the SDK does just now. */
export interface S3Access {
  readonly region: string;
  readonly endpoint: string | undefined;
  readonly credentials: Credentials;
}

export interface AwsProfile {
  readonly region?: string;
  readonly endpoint?: string;
}

const S3_URI = /^s3:\/\/([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])((?:\/(?!\.\.?(?:\/|$))[\w.=-]+)*)\/?$/;

/** `env` outranks `profile`. */
export function parseS3Location(uri: string, env: Environment, profile: AwsProfile = {}): S3Location {
  const [, bucket, path] = S3_URI.exec(uri) ?? [];
  if (!bucket) {
    throw invalid(
      `ROLLOUT_STORAGE_URI is ${quote(uri)}; give a folder, or s3://bucket/prefix with a prefix of letters, digits and . _ = - /`,
    );
  }
  const endpoint = env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL || profile.endpoint || undefined;
  if (endpoint && !/^https?:\/\/[^/]/.test(endpoint)) {
    const source =
      env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL ? 'AWS_ENDPOINT_URL' : "The AWS profile's endpoint_url";
    throw invalid(`${source} is ${quote(endpoint)}; give a URL such as http://127.0.0.1:9000`);
  }
  // Lance would follow it, and the SDK would not.
  if (env.AWS_ENDPOINT && !endpoint) throw invalid('The AWS SDK does not read AWS_ENDPOINT; set AWS_ENDPOINT_URL');
  const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = env;
  return {
    bucket,
    prefix: path ? `${path.slice(1)}/` : '',
    region: env.AWS_REGION || env.AWS_DEFAULT_REGION || profile.region || (endpoint && 'us-east-1'),
    endpoint,
    credentials:
      accessKeyId && secretAccessKey
        ? { accessKeyId, secretAccessKey, sessionToken: env.AWS_SESSION_TOKEN || undefined }
        : undefined,
  };
}
