import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { build, type Plugin } from 'esbuild';
import type { TestProject } from 'vitest/node';
import { PROJECT_ROOT } from './tools.ts';

declare module 'vitest' {
  export interface ProvidedContext {
    /** By the path of the program's source. */
    bundles: Record<string, string> | undefined;
  }
}

/** The programs that tests start many times. From their sources, each start spends over a second on compiling. */
const PROGRAMS = ['bin/rollout-store.ts', 'infra/local/main.ts'];

/** A bundle in ESM has no `require`, so these load from where they are. */
const leaveCommonJs: Plugin = {
  name: 'leave-commonjs',
  setup: (bundler) =>
    bundler.onResolve({ filter: /\.cjs$/ }, ({ path, resolveDir }) => ({
      path: resolve(resolveDir, path),
      external: true,
    })),
};

/** A global setup. The bundles lie inside the project, where they find its packages. */
export default async function setup(project: TestProject): Promise<(() => Promise<void>) | undefined> {
  if (project.vitest.config.watch) return undefined;
  const outdir = await mkdtemp(join(PROJECT_ROOT, '.test-programs-'));
  const remove = (): Promise<void> => rm(outdir, { recursive: true, force: true });
  const { dependencies } = JSON.parse(await readFile(join(PROJECT_ROOT, 'package.json'), 'utf8'));
  await build({
    absWorkingDir: PROJECT_ROOT,
    entryPoints: PROGRAMS,
    outdir,
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    // Most of zod is left out of a bundle, and loading all of it takes a third of a command's time.
    external: Object.keys(dependencies).filter((name) => name !== 'zod'),
    plugins: [leaveCommonJs],
  }).catch(async (error) => {
    await remove();
    throw error;
  });
  const bundles = Object.fromEntries(PROGRAMS.map((path) => [path, join(outdir, path.replace(/ts$/, 'js'))]));
  project.provide('bundles', bundles);
  return remove;
}
