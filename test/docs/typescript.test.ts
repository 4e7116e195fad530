import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { folderBackend, newFolder } from '../support/backends.ts';
import { spawnScript } from '../support/processes.ts';
import { serve } from '../support/serve.ts';
import { PROJECT_ROOT } from '../support/tools.ts';

const page = readFileSync(join(PROJECT_ROOT, 'docs/clients.md'), 'utf8');
const [client = '', library = ''] = [...page.matchAll(/^```ts\n(.*?)^```/gms)].map(([, code]) => code);

test.for([
  ['client', client],
  ['library', library],
])("the %s's example in docs/clients.md prints what its comments say", async ([, example = '']) => {
  const folder = newFolder();
  const file = join(folder, 'example.mts');
  const code = example
    .replace("'rollout-store/client'", JSON.stringify(join(PROJECT_ROOT, 'clients/typescript/index.ts')))
    .replace("'rollout-store'", JSON.stringify(join(PROJECT_ROOT, 'lib/index.ts')))
    .replace("'./data'", JSON.stringify(join(folder, 'data')));
  writeFileSync(file, code);
  const child = spawnScript(file, { ROLLOUT_URL: (await serve(folderBackend.newEnv())).url, FORCE_COLOR: '0' });
  expect(await child.exited, child.output.stderr).toMatchObject({ code: 0 });
  const stated = [...example.matchAll(/^\/\/ => (.*)$/gm)].map(([, line]) => line);
  expect(child.output.stdout.trimEnd().split('\n')).toEqual(stated);
});
