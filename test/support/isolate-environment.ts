import { devNull, tmpdir } from 'node:os';
import { join } from 'node:path';

// Runs before the global setup and before each test file. The AWS SDK and Lance read the process's variables by
// themselves, and child processes inherit them, so a developer's own account, endpoint and settings are taken out.

for (const name of Object.keys(process.env)) {
  if (/^(AWS_|ROLLOUT_(?!TEST_)|HOST$|PORT$)/.test(name)) delete process.env[name];
}

Object.assign(process.env, {
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_CONFIG_FILE: devNull,
  AWS_SHARED_CREDENTIALS_FILE: devNull,
  AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
  // It is made only by a writer that has something to keep.
  ROLLOUT_SPOOL_DIR: join(tmpdir(), `rollout-store-test-spool-${process.pid}`),
  CDK_DISABLE_CLI_TELEMETRY: 'true',
});
