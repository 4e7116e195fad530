import { inject, onTestFinished } from 'vitest';
import type { Environment } from '../../lib/base/settings.ts';
import { Api } from './api.ts';
import { type Child, startChild } from './child.ts';

/** Node's arguments to run a TypeScript file, named from the project's root. */
export function programOf(path: string): string[] {
  const bundle = inject('bundles')?.[path];
  return bundle ? [bundle] : ['--import', 'tsx', path];
}

/** Runs a TypeScript file, named from the project's root, in a process that is killed when the test ends. */
export function spawnScript(path: string, env: Environment, args: readonly string[] = []): Child {
  const child = startChild(process.execPath, [...programOf(path), ...args], { ...process.env, ...env });
  onTestFinished(async () => {
    await child.stop('SIGKILL');
  });
  return child;
}

/** Runs what `npm start` runs, on a free port, without waiting for it to listen. */
export const spawnMain = (env: Environment): Child => spawnScript('infra/local/main.ts', { PORT: '0', ...env });

/** A listening server in a process of its own, for tests of signals, crashes and several servers. */
export async function spawnServer(env: Environment): Promise<Child & { url: string; api: Api }> {
  const child = spawnMain(env);
  const url = await child.waitFor(
    'the server to listen',
    () => /^Rollout Store is listening on (http:\/\/127\.0\.0\.1:\d+)\n/m.exec(child.output.stdout)?.[1],
  );
  return { ...child, url, api: new Api(url) };
}
