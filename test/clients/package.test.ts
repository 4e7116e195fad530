import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished } from 'vitest';
import { newFolder } from '../support/backends.ts';
import { startChild } from '../support/child.ts';
import { longTest as test } from '../support/size.ts';
import { PROJECT_ROOT } from '../support/tools.ts';

const run = promisify(execFile);
const NO_SOURCE = /^\.|^(node_modules|dist|data|cdk\.out|test)$/;

/** A project elsewhere, with the packed files and links to the declared dependencies alone. That needs no network. */
async function installedApp(): Promise<string> {
  const app = newFolder();
  const home = join(app, 'node_modules/rollout-store');
  mkdirSync(home, { recursive: true });
  // Packing builds dist/ anew, and other tests serve the viewer from there meanwhile.
  const checkout = newFolder();
  for (const name of readdirSync(PROJECT_ROOT).filter((name) => !NO_SOURCE.test(name)))
    cpSync(join(PROJECT_ROOT, name), join(checkout, name), { recursive: true });
  symlinkSync(join(PROJECT_ROOT, 'node_modules'), join(checkout, 'node_modules'), 'dir');
  await run('npm', ['pack', '--pack-destination', app], { cwd: checkout });
  const tarball = readdirSync(app).find((file) => file.endsWith('.tgz')) as string;
  await run('tar', ['-xzf', join(app, tarball), '-C', home, '--strip-components=1']);
  const { dependencies, peerDependencies } = JSON.parse(readFileSync(join(home, 'package.json'), 'utf8'));
  for (const name of Object.keys({ ...dependencies, ...peerDependencies })) {
    mkdirSync(dirname(join(app, 'node_modules', name)), { recursive: true });
    symlinkSync(join(PROJECT_ROOT, 'node_modules', name), join(app, 'node_modules', name), 'dir');
  }
  return app;
}

const PROGRAM = `
import { App, Stack } from 'aws-cdk-lib';
import { RolloutStore } from 'rollout-store';
import { RolloutStoreService } from 'rollout-store/aws';
import { RolloutClient } from 'rollout-store/client';

const store = await RolloutStore.open({ name: 'local', uri: 'library-data' });
await store.add((await new RolloutClient().store('run').list()).records, { flush: true });
const { records } = await store.list();
await store.close();

const app = new App({ outdir: 'cdk.out' });
new RolloutStoreService(new Stack(app, 'Mine'), 'Rollouts');
const types = Object.values(app.synth().getStackByName('Mine').template.Resources).map(({ Type }) => Type);
console.log(JSON.stringify([records.map(({ content }) => content), types.filter((type) => type === 'AWS::Lambda::Function').length]));
`;

test('outside the checkout, the packed command serves, imports and reads back, and the construct synthesizes', async () => {
  const app = await installedApp();
  const bin = join(app, 'node_modules/rollout-store/dist/bin/rollout-store.js');
  const server = startChild(
    process.execPath,
    [bin, 'serve', '--port', '0', '--storage', join(app, 'data')],
    process.env,
  );
  onTestFinished(async () => void (await server.stop('SIGKILL')));
  const url = await server.waitFor('the server to listen', () => /http:\S+(?=\n)/.exec(server.output.stdout)?.[0]);
  const node = (...args: string[]) =>
    run(process.execPath, args, { cwd: app, env: { ...process.env, ROLLOUT_URL: url } });

  for (const licence of ['LICENSE', 'dist/viewer/LICENSES.txt'])
    expect(readFileSync(join(app, 'node_modules/rollout-store', licence), 'utf8')).toMatch(/Apache License|MIT/);
  expect(await (await fetch(`${url}/viewer.js`)).text()).toContain('Flat groups');
  writeFileSync(
    join(app, 'chat.jsonl'),
    '{"messages":[{"role":"user","content":"2+2?"},{"role":"assistant","content":"4"}]}\n',
  );
  await node(bin, 'import', 'run', 'chat.jsonl');
  expect((await node(bin, 'list', 'run', '--columns', 'content')).stdout).toBe('content\n2+2?\n4\n');
  writeFileSync(join(app, 'program.mjs'), PROGRAM);
  expect(JSON.parse((await node('program.mjs')).stdout)).toEqual([['2+2?', '4'], 6]);
}, 180_000);
