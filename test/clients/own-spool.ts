import { join } from 'node:path';
import { beforeEach, vi } from 'vitest';
import { newFolder } from '../support/backends.ts';

/** Writers, rewinds and deletes look in the spool. Each test of the file gets its own, and so do its child processes. */
export function useOwnSpool(): void {
  beforeEach(() => void vi.stubEnv('ROLLOUT_SPOOL_DIR', join(newFolder(), 'spool')));
}
