import { IDLE_SECS } from '../storage/connections.ts';
import type { S3Access } from '../storage/s3-location.ts';

/** Lance fills in from the process's variables whatever is not given here, so what must be absent is given as empty. */
export function storageOptions({ region, endpoint, credentials }: S3Access): Record<string, string> {
  const options = {
    aws_region: region,
    aws_endpoint: endpoint,
    // This one outranks every other name for the endpoint.
    aws_endpoint_url_s3: endpoint,
    allow_http: String(endpoint?.startsWith('http:') ?? false),
    aws_access_key_id: credentials.accessKeyId,
    aws_secret_access_key: credentials.secretAccessKey,
    aws_session_token: credentials.sessionToken ?? (process.env.AWS_SESSION_TOKEN && ''),
    pool_idle_timeout: `${IDLE_SECS}s`,
    connect_timeout: '3s',
    timeout: '10s',
    client_max_retries: '3',
    client_retry_timeout: '20',
  };
  return Object.fromEntries(
    Object.entries(options).filter((entry): entry is [string, string] => entry[1] !== undefined),
  );
}
