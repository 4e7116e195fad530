import { type Environment, readSettings } from '../base/settings.ts';
import { S3Store } from '../storage/s3.ts';
import { parseS3Location } from '../storage/s3-location.ts';
import { createRuntime, type Runtime } from '../store/state/runtime.ts';
import { reportToCloudWatch } from './telemetry.ts';

export type FunctionRuntime = Runtime & { readonly objects: S3Store };

/** For the functions that load no Lance code. */
export function functionRuntime(env: Environment): FunctionRuntime {
  const settings = readSettings(env);
  const objects = new S3Store(parseS3Location(settings.storageUri, env));
  return { ...createRuntime({ objects, settings, report: reportToCloudWatch }), objects };
}
