import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { RolloutStore } from '../../lib/index.ts';
import { folderBackend, newFolder } from '../support/backends.ts';
import { runCli } from '../support/cli.ts';
import { record } from '../support/records.ts';
import { serve } from '../support/serve.ts';
import { longTest } from '../support/size.ts';

longTest('the command line gives a store a config and tags, and finds it by them', async () => {
  const { url, api } = await serve(folderBackend.newEnv());
  const cli = (...args: string[]) => runCli(url, args);
  const file = join(newFolder(), 'args.json');
  writeFileSync(file, '{"lr": 1.0, "seed": 18446744073709551615}\n');
  await cli('create', 'run', '--config', `@${file}`, '--tag', 'a,b', '--tag', 'c');
  await cli('update', 'run', '--untag', 'b', '--tag', 'd', '--merge-config', '{"note":"\\u001b[2J"}');
  await api.store().add([record('a', { step: 3, reward: 0.5 })], { flush: true });
  await api.createStore('other');
  const [stores, info, bad] = await Promise.all([
    cli('stores', '--tag', 'd', '--search', 'RU'),
    cli('info', 'run'),
    cli('update', 'run', '--config', '{lr: 1}'),
  ]);
  expect(stores.stdout).toBe('name  records  step  reward  tags\nrun   1        3     0.5     a,c,d\n');
  expect(info.stdout).toContain(
    'tags     a, c, d\nconfig   {"lr":1,"seed":18446744073709551615,"note":"\\u001b[2J"}\n',
  );
  expect(await (await fetch(api.store().baseUrl)).text()).toContain('"lr":1.0,');
  expect(bad).toMatchObject({ code: 2, stderr: expect.stringContaining('--config') });
});

test('the library takes a config and tags when it opens a store, and keeps those that it has', async () => {
  const env = folderBackend.newEnv();
  await expect(RolloutStore.open({ name: 'run', env, tags: ['a,b'] })).rejects.toThrow('tags.0');
  await (await RolloutStore.open({ name: 'run', env, config: { lr: 1 }, tags: ['a'] })).close();
  const store = await RolloutStore.open({ name: 'run', env, tags: ['b'] });
  onTestFinished(() => store.close());
  expect(await store.info()).toMatchObject({ config: { lr: 1 }, tags: ['a', 'b'] });
});
