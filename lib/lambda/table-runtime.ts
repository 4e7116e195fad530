import { mkdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Environment } from '../base/settings.ts';
import { LanceTables } from '../lance/lance-tables.ts';
import type { TableRuntime } from '../store/state/runtime.ts';
import { type FunctionRuntime, functionRuntime } from './runtime.ts';

/**
 * A function has 1,024 descriptors, and a query may ask for hundreds of reads at once. This many hold 512 connections,
 * beside the S3 client's 256 and about 50 descriptors for all else.
 */
const READS_AT_ONCE = 32;

export function functionTableRuntime(env: Environment): TableRuntime & FunctionRuntime {
  const runtime = functionRuntime(env);
  // Lambda keeps /tmp when it restarts a function that timed out, half-built table and all. The new process has
  // another pid, and /tmp to itself.
  const scratch = join(tmpdir(), 'rollout-store');
  rmSync(scratch, { recursive: true, force: true });
  mkdirSync(scratch);
  // Lance may make temporary files of its own.
  process.env.TMPDIR = scratch;
  const { objects } = runtime;
  return {
    ...runtime,
    tables: new LanceTables({ objects, scratch, s3: objects, readsAtOnce: READS_AT_ONCE }),
  };
}
