import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import type { ViewerFiles } from '../lib/http/viewer.ts';

export const PACKAGE_ROOT = dirname(createRequire(import.meta.url).resolve('rollout-store/package.json'));

/** The viewer as `npm run build` left it, for the local server and the stack alike. */
export function readViewer(root = PACKAGE_ROOT): ViewerFiles {
  const path = join(root, 'dist/viewer/files.json');
  if (!existsSync(path)) throw new Error(`The viewer is not built; run "npm run build" in ${root}`);
  return JSON.parse(readFileSync(path, 'utf8'));
}
