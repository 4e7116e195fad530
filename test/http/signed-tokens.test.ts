import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { RolloutClient } from '../../clients/typescript/index.ts';
import { MIB } from '../../lib/base/limits.ts';
import { folderBackend } from '../support/backends.ts';
import { record } from '../support/records.ts';
import { expectRefusal } from '../support/refusal.ts';
import { serve } from '../support/serve.ts';
import { bearer, checkEveryRoute, issue } from './signed-token-checks.ts';

const ADMIN = 'ruling-77d0';
const serveWith = (admin = ADMIN) =>
  serve(folderBackend.newEnv({ ROLLOUT_ADMIN_TOKEN: admin, ROLLOUT_WRITE_TOKEN: 'writing' }));

test('every route refuses a token for another store, an expired one and an altered one, and append reads nothing', async () => {
  const { api, reports } = await serveWith();
  const tokens = await checkEveryRoute(api, ADMIN);
  for (const token of tokens) expect(JSON.stringify(reports)).not.toContain(token.split('.').at(-1));
  const details = reports.map((report) => report.details);
  expect(details).toContainEqual(expect.objectContaining({ scope: 'append:mine', store: 'mine2', status: 403 }));
  expect(details).toContainEqual(expect.objectContaining({ scope: 'admin:*', issued: 'append:mine' }));
});

test('a prefix covers the stores that start with it, in which a dot is only a dot', async () => {
  const { url, api } = await serveWith();
  const admin = new RolloutClient({ url, token: ADMIN });
  const team = new RolloutClient({ url, token: (await issue(api, ADMIN, 'write', 'team.*')).token });
  for (const name of ['team', 'teams', 'my-team.a']) {
    await expect(team.createStore(name)).rejects.toMatchObject({ code: 'FORBIDDEN' });
    await admin.createStore(name);
  }
  for (const name of ['team.', 'team.a']) await team.createStore(name);
  expect((await team.listStores()).map(({ name }) => name)).toEqual(['team.', 'team.a']);
  await expect(team.store('team./../teams').observe()).rejects.toMatchObject({ code: 'INVALID_REQUEST' });
});

test('an append token is enough to add, to upload and to use the writer', async () => {
  const { url, api } = await serveWith();
  const store = await new RolloutClient({ url, token: ADMIN }).createStore('run');
  const worker = new RolloutClient({ url, token: (await issue(api, ADMIN, 'append', 'run')).token }).store('run');
  const writer = worker.writer();
  await writer.add([record('queued')]);
  await writer.close();
  await worker.add([record('uploaded', { binary_payload: randomBytes(4.5 * MIB) })], { flush: true });
  expect((await store.list()).records.map(({ id }) => id)).toEqual(['queued', 'uploaded']);
  await expect(worker.get('queued')).rejects.toMatchObject({ code: 'FORBIDDEN' });
});

test('a token works on any server that has the admin token which signed it, and on no other', async () => {
  const [before, during, after] = [await serveWith('old'), await serveWith('old new'), await serveWith('new')];
  const byOld = (await issue(before.api, 'old', 'read', '*')).token;
  const byNew = (await issue(during.api, 'new', 'read', '*')).token;
  const statuses = (token: string) =>
    Promise.all(
      [before, during, after].map(async ({ api }) => (await api.send('GET', '/rollouts', bearer(token))).status),
    );
  expect(await statuses(byOld)).toEqual([200, 200, 401]);
  expect(await statuses(byNew)).toEqual([401, 200, 200]);
});

test.for(['PUBLIC-4f1c', 'my-PRIVATE-key'])('the admin token %s signs like any other', async (admin) => {
  const { api } = await serveWith(admin);
  await api.require(200, 'GET', '/rollouts', bearer((await issue(api, admin, 'read', '*')).token));
});

test('a bad request for a token is a 400 that names the field', async () => {
  const { api } = await serveWith();
  const good = { access: 'read', stores: 'run', ttl_secs: 60 };
  const bad = {
    access: ['admin', undefined],
    stores: ['', 'a*b', '**', 'a/b', 'run\n', ['run'], undefined],
    ttl_secs: [0, 1.5, '60', 367 * 86_400, undefined],
  };
  for (const [field, values] of Object.entries(bad)) {
    for (const value of values) {
      const reply = await api.send('POST', '/tokens', { json: { ...good, [field]: value }, ...bearer(ADMIN) });
      expectRefusal(reply, 'INVALID_REQUEST', `${field}: ${value === undefined ? 'required' : 'give'}`);
    }
  }
  for (const json of [null, { ...good, store: 'run' }]) {
    expectRefusal(
      await api.send('POST', '/tokens', { json, ...bearer(ADMIN) }),
      'INVALID_REQUEST',
      'this route takes access, stores, rollouts, ttl_secs',
    );
  }
  const open = await serve(folderBackend.newEnv());
  expectRefusal(await open.api.send('POST', '/tokens', { json: good }), 'INVALID_REQUEST', 'ROLLOUT_ADMIN_TOKEN');
});
