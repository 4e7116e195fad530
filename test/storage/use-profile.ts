import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { newFolder } from '../support/backends.ts';

/** Gives this process an AWS profile until the test ends. `rest` follows it in the file. */
export function useProfile(settings: Record<string, string>, rest = ''): void {
  const file = join(newFolder(), 'config');
  const lines = Object.entries(settings).map(([name, value]) => `${name} = ${value}\n`);
  writeFileSync(file, `[profile mine]\n${lines.join('')}${rest}`);
  vi.stubEnv('AWS_CONFIG_FILE', file);
  vi.stubEnv('AWS_PROFILE', 'mine');
  onTestFinished(() => void vi.unstubAllEnvs());
}
