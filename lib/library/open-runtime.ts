import { tmpdir } from 'node:os';
import { fileURLToPath } from 'node:url';
import type { Environment, Settings } from '../base/settings.ts';
import { LanceTables } from '../lance/lance-tables.ts';
import { readAwsProfile } from '../storage/aws-profile.ts';
import { FolderStore } from '../storage/folder.ts';
import { probeServer } from '../storage/probe.ts';
import { S3Store } from '../storage/s3.ts';
import { parseS3Location } from '../storage/s3-location.ts';
import type { Report } from '../store/state/events.ts';
import { createRuntime, type TableRuntime } from '../store/state/runtime.ts';

export interface OpenOptions {
  readonly report?: Report;
  readonly readOnly?: boolean;
}

/** The real parts, on the folder or the bucket that the settings name. Close it with `objects.close()`. */
export async function openRuntime(
  settings: Settings,
  env: Environment,
  options: OpenOptions = {},
): Promise<TableRuntime> {
  const uri = settings.storageUri.startsWith('file://') ? fileURLToPath(settings.storageUri) : settings.storageUri;
  // Anything that looks like a URI is held to S3's form, so that a typing error does not become a folder.
  const s3 = /^[a-z][a-z0-9+]+:/i.test(uri)
    ? new S3Store(parseS3Location(uri, env, await readAwsProfile()))
    : undefined;
  const objects = s3 ?? new FolderStore(uri, options);
  if (s3?.location.endpoint && !options.readOnly) {
    await probeServer(objects).catch(async (error) => {
      await objects.close();
      throw error;
    });
  }
  const scratch = objects instanceof FolderStore && !options.readOnly ? objects.scratch : tmpdir();
  const runtime = createRuntime({ objects, settings, report: options.report });
  return { ...runtime, tables: new LanceTables({ objects, scratch, s3 }) };
}
