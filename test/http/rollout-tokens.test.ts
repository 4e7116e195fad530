import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { request } from 'node:http';
import { expect, onTestFinished, test, vi } from 'vitest';
import { RolloutClient } from '../../clients/typescript/index.ts';
import { folderBackend } from '../support/backends.ts';
import { runCli } from '../support/cli.ts';
import { expectRefusal } from '../support/refusal.ts';
import { serve } from '../support/serve.ts';
import { bearer } from './signed-token-checks.ts';

const ADMIN = 'ruling-77d0';
const REQUEST = { access: 'append', stores: 'run', ttl_secs: 60 } as const;

async function sandbox(rollouts: string) {
  const { url, api, reports } = await serve(folderBackend.newEnv({ ROLLOUT_ADMIN_TOKEN: ADMIN }));
  const admin = new RolloutClient({ url, token: ADMIN });
  const store = await admin.createStore('run');
  const { token } = await admin.createToken({ ...REQUEST, rollouts });
  return {
    url,
    api,
    reports,
    store,
    token,
    worker: new RolloutClient({ url, token }).store('run'),
    add: (...records: object[]) => api.send('POST', '/rollouts/run/records', { json: { records }, ...bearer(token) }),
    stored: async () => (await store.list({ consistent: true })).records.map(({ rollout_id }) => rollout_id),
  };
}

const grade = (rollout_id: string | number) => ({ id: randomUUID(), rollout_id, reward: 1 });

test.for([
  ['r1', ['r1'], ['r10', 'r', 'R1', 'r1*', 'xr1']],
  ['g.1/*', ['g.1/', 'g.1/a'], ['g.1', 'gx1/a', 'g.10/a']],
  ['7', [7], [70]],
] as const)(
  'a token for the rollouts %s adds to no other, and a refused add stores nothing',
  async ([scope, own, others]) => {
    const { add, stored, reports } = await sandbox(scope);
    for (const other of others) {
      const reply = await add(grade(own[0]), grade(other));
      expectRefusal(reply, 'FORBIDDEN', 'records[1].rollout_id');
      expect(reply.body).toMatchObject({ error: { record: 1 } });
    }
    expect(await stored()).toEqual([]);
    expect((await add(...own.map(grade))).status).toBe(201);
    expect(await stored()).toEqual(own.map(String));
    expect(reports.map(({ details }) => details)).toContainEqual(
      expect.objectContaining({ scope: `append:run:${scope}`, status: 403 }),
    );
  },
);

test("it cannot take the id of another rollout's record, and the clients' own ids pass", async () => {
  const { add, worker, stored } = await sandbox('r1');
  const derivedUuid = '886313e1-3b8a-5372-9b90-0c9aee199e5d';
  for (const id of ['r2-grade', 'r10', 'r10/0', 'grade-r1', derivedUuid, `r2-${randomUUID()}`])
    expectRefusal(await add({ id, rollout_id: 'r1' }), 'FORBIDDEN', 'records[0].id', '"r1/0"');
  await worker.add(['r1', 'r1/0', 'r1-grade', undefined].map((id) => ({ id, rollout_id: 'r1', content: 'x' })));
  await worker.annotate('r1', { reward: 1 });
  expect(await stored()).toHaveLength(5);
});

test('an upload is held to the same rollouts', async () => {
  const { api, token, stored } = await sandbox('r1');
  const send = async (record: object) => {
    const { url, upload_id } = await api.require<Record<string, string>>(
      201,
      'POST',
      '/rollouts/run/uploads',
      bearer(token),
    );
    await fetch(url as string, { method: 'PUT', body: JSON.stringify(record) });
    const headers = { ...bearer(token).headers, 'content-type': 'application/x-ndjson' };
    return api.send('POST', `/rollouts/run/records?upload=${upload_id}`, { headers });
  };
  expectRefusal(await send(grade('r2')), 'FORBIDDEN', 'records[0].rollout_id');
  expect((await send(grade('r1'))).status).toBe(201);
  expect(await stored()).toEqual(['r1']);
});

test('it cannot move a rollout whose first record gave its step, problem and group', async () => {
  const { add, api, store } = await sandbox('r1');
  const place = { step: 3, problem_id: 'p', group_id: 'g' };
  await store.add([{ rollout_id: 'r1', role: 'user', content: '2+2?', ...place }], { flush: true });
  const moved = await add({
    ...grade('r1'),
    sequence_order: -1,
    step: 4,
    problem_id: 'q',
    group_id: 'h',
    content: '4',
  });
  expect(moved.status).toBe(201);
  const { body } = await api.send('GET', '/rollouts/run/trajectories?consistent=true', bearer(ADMIN));
  expect(body).toMatchObject({ rollouts: [{ rollout_id: 'r1', reward: 1, ...place }] });
});

test('an add whose body ends after the token has expired stores nothing', async () => {
  const { api, token, stored } = await sandbox('r1');
  const headers = { ...bearer(token).headers, 'content-type': 'application/x-ndjson', expect: '100-continue' };
  const sending = request(`${api.baseUrl}/rollouts/run/records`, { method: 'POST', headers });
  await once(sending, 'continue');
  vi.setSystemTime(Date.now() + REQUEST.ttl_secs * 1000);
  onTestFinished(() => void vi.useRealTimers());
  const [reply] = await once(sending.end(JSON.stringify(grade('r1'))), 'response');
  expect(reply.resume().statusCode).toBe(401);
  expect(await stored()).toEqual([]);
});

test('the token command signs one', async () => {
  const { url } = await sandbox('r1');
  const { stdout: token } = await runCli(url, ['token', 'run', '--rollouts', 'r2'], { ROLLOUT_TOKEN: ADMIN });
  const worker = new RolloutClient({ url, token }).store('run');
  await worker.add([{ rollout_id: 'r2' }]);
  await expect(worker.add([{ rollout_id: 'r1' }])).rejects.toMatchObject({ code: 'FORBIDDEN' });
});

test('it signs no token, and only an append token takes rollouts', async () => {
  const { api, token } = await sandbox('r1');
  const ask = (json: object, by = ADMIN) =>
    api.send('POST', '/tokens', { json: { ...REQUEST, ...json }, ...bearer(by) });
  expectRefusal(await ask({}, token), 'FORBIDDEN', 'admin token');
  for (const access of ['read', 'write'])
    expectRefusal(await ask({ access, rollouts: 'r1' }), 'INVALID_REQUEST', 'rollouts: give it only');
  for (const rollouts of ['', '*', null, ['r1'], 'é'.repeat(257)])
    expectRefusal(await ask({ rollouts }), 'INVALID_REQUEST', "rollouts: give a rollout's id");
});

test("it cannot tell a right guess at a grader's record from a wrong one", async () => {
  const { api, token, store, add } = await sandbox('r1');
  const key = (content: string) => ({ id: 'r1/key', rollout_id: 'r1', role: 'grader', content });
  await store.add([key('42')], { flush: true });
  const write_tokens = [(await add(key('41'))).body.write_token, (await add(key('42'))).body.write_token];
  await store.flush();
  const ask = (by: string) => api.store().require(200, 'POST', '/writes', { json: { write_tokens }, ...bearer(by) });
  expect(await ask(ADMIN)).toMatchObject({ set_aside: [{ conflicting_rows: 1 }] });
  expect(await ask(token)).toEqual({ unsealed: [], set_aside: [] });
});
