// Builds dist/ for the package. Inside the checkout, all but the viewer runs straight from the sources.

import { execFileSync } from 'node:child_process';
import { chmodSync, copyFileSync, readdirSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import buildViewer from './build-viewer.ts';

const tsc = join(dirname(createRequire(import.meta.url).resolve('typescript/package.json')), 'bin/tsc');

rmSync('dist', { recursive: true, force: true });
execFileSync(process.execPath, [tsc, '--project', 'tsconfig.build.json'], { stdio: 'inherit' });
buildViewer();
// tsc leaves these two alone.
for (const file of readdirSync('lib/record/arrow').filter((name) => /\.c[jt]s$/.test(name))) {
  copyFileSync(join('lib/record/arrow', file), join('dist/lib/record/arrow', file));
}
// npm does this when it links the command, and not again after a rebuild.
chmodSync('dist/bin/rollout-store.js', 0o755);
