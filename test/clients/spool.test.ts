import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync, renameSync, statSync, truncateSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { RolloutClient, type StoreClient } from '../../clients/typescript/index.ts';
import { Spool } from '../../clients/typescript/spool/folder.ts';
import { folderBackend, newFolder } from '../support/backends.ts';
import { runCli } from '../support/cli.ts';
import { spawnScript } from '../support/processes.ts';
import { startProxy } from '../support/proxy.ts';
import { range, record } from '../support/records.ts';
import { serve } from '../support/serve.ts';
import { PROJECT_ROOT } from '../support/tools.ts';
import { all } from './connected.ts';
import { useOwnSpool } from './own-spool.ts';

useOwnSpool();

const TOKEN = 'test-admin-token-0123456789abcdef';

beforeEach(() => {
  vi.stubEnv('ROLLOUT_TOKEN', TOKEN);
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  return () => warn.mockRestore();
});

/** A store whose service is down for whoever goes through `url`. */
async function outage() {
  const server = await serve(folderBackend.newEnv({ ROLLOUT_ADMIN_TOKEN: TOKEN }));
  const proxy = await startProxy(server.url);
  onTestFinished(() => proxy.close());
  const admin = new RolloutClient({ url: server.url });
  const direct = await admin.createStore('run');
  const open = (): StoreClient => new RolloutClient({ url: proxy.url, retries: 0 }).store('run');
  const begin = () => (proxy.rule = () => ({ kind: 'refuse', status: 503 }));
  begin();
  return {
    admin,
    direct,
    proxy,
    open,
    begin,
    end: () => (proxy.rule = () => undefined),
    spool: new Spool(proxy.url, 'run'),
    ids: async () => (await all(direct.records({ consistent: true }))).map(({ id }) => id),
    sync: (...args: string[]) => runCli(proxy.url, ['sync', ...args]),
  };
}

/** Each id in a file of its own. Answers the error of `close()`. */
async function spoolUp(store: StoreClient, ids: string[]): Promise<unknown> {
  const writer = store.writer({ maxBufferBytes: 0 });
  for (const id of ids) await writer.add([record(id)]);
  return writer.close().catch((error) => error);
}

test('ten minutes of outage cost nothing, and the writer sends the spool in order when it ends', async () => {
  const { open, end, ids, spool } = await outage();
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers());
  const writer = open().writer();
  const expected = range(40).map((at) => `r${at}`);
  for (const [at, id] of expected.entries()) {
    await writer.add([record(id)]);
    vi.setSystemTime(Date.now() + 15_000);
    if (at % 20 === 19) await expect.poll(async () => (await spool.names()).length).toBeGreaterThan(at / 20);
  }
  end();
  await writer.add([record('after')]);
  await writer.close();
  expect([await ids(), await spool.names()]).toEqual([[...expected, 'after'], []]);
});

test('close names the records and the spool, which only its user can read and which has no token', async () => {
  const { open, end, ids, spool, sync, proxy } = await outage();
  expect(await spoolUp(open(), ['a', 'b'])).toMatchObject({
    code: 'OVERLOADED',
    ids: ['a', 'b'],
    spool: spool.path,
    message: expect.stringContaining(spool.path),
  });
  expect(statSync(spool.path).mode & 0o777).toBe(0o700);
  for (const path of readdirSync(spool.path).map((file) => join(spool.path, file))) {
    const content = path.endsWith('.gz') ? gunzipSync(readFileSync(path)) : readFileSync(path);
    expect([statSync(path).mode & 0o777, content.includes(TOKEN)]).toEqual([0o600, false]);
  }
  proxy.rule = ({ url }) => (url.includes('/records') ? { kind: 'refuse', status: 418 } : undefined);
  expect(await sync()).toMatchObject({ code: 1, stdout: expect.stringMatching(/Waiting: 2 records.*418/) });
  end();
  expect(await sync()).toMatchObject({ code: 0, stdout: 'run: sent 2 records.\n' });
  expect([await ids(), await spool.names()]).toEqual([['a', 'b'], []]);
});

test('after a kill in an outage, the next writer sends the spool ahead of its own records', async () => {
  const { open, end, ids, spool, proxy } = await outage();
  const script = join(newFolder(), 'worker.mts');
  writeFileSync(
    script,
    `import { RolloutClient } from ${JSON.stringify(join(PROJECT_ROOT, 'clients/typescript/index.ts'))};
     await new RolloutClient().store('run').writer().add([{ id: 'killed', rollout_id: 'r' }]);
     setInterval(() => {}, 1000);`,
  );
  const child = spawnScript(script, { ROLLOUT_URL: proxy.url });
  await expect.poll(() => spool.names()).toHaveLength(1);
  await child.stop('SIGKILL');
  end();
  expect([await spoolUp(open(), ['next']), await ids()]).toEqual([undefined, ['killed', 'next']]);
});

test('two senders on one spool store each record once, in order', async () => {
  const { open, end, ids, spool } = await outage();
  const expected = range(8).map((at) => `r${at}`);
  await spoolUp(open(), expected);
  end();
  await Promise.all([open().writer().close(), open().writer().close()]);
  expect([await ids(), await spool.names(), await spool.names('.refused.gz')]).toEqual([expected, [], []]);
});

test('a rewind sends the spool first, and is not made while that fails', async () => {
  const { open, end, ids, direct, proxy } = await outage();
  await spoolUp(open(), ['a', 'b']);
  proxy.rule = ({ url }) => (url.includes('/records') ? { kind: 'refuse', status: 503 } : undefined);
  await expect(open().rewind({ rollout_ids: ['rollout-of-b'] })).rejects.toMatchObject({ code: 'OVERLOADED' });
  end();
  await open().rewind({ rollout_ids: ['rollout-of-b'] });
  expect([await ids(), (await direct.info()).attempt]).toEqual([['a'], 1]);
});

test('a torn file and a half-written one stay, sync says why, and the others go', async () => {
  const { open, end, ids, spool, sync } = await outage();
  await spoolUp(open(), ['a', 'torn', 'half', 'd']);
  const [, torn = '', half = ''] = (await spool.names()).map((name) => join(spool.path, `${name}.jsonl.gz`));
  truncateSync(torn, statSync(torn).size - 5);
  utimesSync(half, 0, 0);
  renameSync(half, `${half}.0.part`);
  end();
  const { code, stdout } = await sync('run', '--json');
  expect([code, await ids()]).toEqual([1, ['a', 'd']]);
  expect(JSON.parse(stdout).stores[0].kept).toMatchObject([
    { state: 'refused', reason: expect.stringContaining('torn') },
    { state: 'refused', reason: expect.stringContaining('died') },
  ]);
});

test('what a rewind has fenced stays, and sync says so', async () => {
  const { open, begin, end, ids, direct, sync } = await outage();
  const worker = open();
  end();
  await worker.add([record('before')]);
  begin();
  await spoolUp(worker, ['late']);
  await direct.rewind({ to: 0 });
  end();
  expect(await sync()).toMatchObject({ code: 1, stdout: expect.stringMatching(/Refused: 1 record,.*has ended it/) });
  expect(await ids()).toEqual([]);
});

test('records of a worker that held no attempt go in the one that was current when they were added', async () => {
  const { open, end, ids, direct, spool } = await outage();
  const early = open().writer({ maxBufferBytes: 0 });
  await early.add([record('stale')]);
  await direct.rewind({ to: 0 });
  await spoolUp(open(), ['fresh']);
  end();
  await expect(early.close()).rejects.toMatchObject({ code: 'FENCED', ids: ['stale'] });
  await open().writer().close();
  expect([await ids(), (await spool.names('.refused.gz')).length]).toEqual([['fresh'], 1]);
});

test('a fence that the spool meets stops the client too', async () => {
  const { open, end, direct } = await outage();
  const worker = open();
  const writer = worker.writer({ maxBufferBytes: 0 });
  await writer.add([record('stale')]);
  await direct.rewind({ to: 0 });
  end();
  await expect(writer.close()).rejects.toMatchObject({ code: 'FENCED' });
  await expect(worker.add([{ rollout_id: 'rollout-of-stale', reward: 1 }])).rejects.toMatchObject({ code: 'FENCED' });
});

test('sync sends nothing to another service, and nothing of a deleted store to its successor', async () => {
  const { open, end, ids, proxy, admin, spool } = await outage();
  await spoolUp(open(), ['a']);
  end();
  const other = await serve(folderBackend.newEnv());
  expect((await runCli(other.url, ['sync'], { ROLLOUT_TOKEN: '' })).stdout).toContain(`a spool for ${proxy.url}`);
  expect(await spool.names()).toHaveLength(1);
  await new RolloutClient({ url: proxy.url }).deleteStore('run');
  await admin.createStore('run');
  await open().writer().close();
  expect(await ids()).toEqual([]);
});

test('with a full disk the buffer holds what it can, add does not wait, and close names the rest', async () => {
  const { open, end, ids } = await outage();
  const write = vi.spyOn(Spool.prototype, 'write').mockImplementation(() => {
    throw new Error('ENOSPC');
  });
  onTestFinished(() => write.mockRestore());
  const writer = open().writer({ maxBufferBytes: 0 });
  for (const id of ['kept', 'lost']) await writer.add([record(id)]);
  end();
  await expect(writer.close()).rejects.toMatchObject({ ids: ['lost'], message: expect.stringContaining('ENOSPC') });
  expect(await ids()).toEqual(['kept']);
});

test.each([
  ['NOT_FOUND', ['a', 'b'], []],
  ['FENCED', ['a', 'b'], []],
  ['FORBIDDEN', ['a'], ['b']],
])('what a working service refuses as %s is set aside, and no writer sends it again', async (code, refused, stored) => {
  const { admin, direct, proxy, end, ids, sync } = await outage();
  end();
  const name = code === 'NOT_FOUND' ? 'missing' : 'run';
  const narrow = await admin.createToken({ access: 'append', stores: name, rollouts: 'b', ttl_secs: 600 });
  const worker = new RolloutClient({ url: proxy.url, token: code === 'FORBIDDEN' ? narrow.token : TOKEN }).store(name);
  if (code === 'FENCED') await worker.rejoin().then(() => direct.rewind({ to: 0 }));
  const writer = worker.writer();
  await writer.add(['a', 'b'].map((id) => ({ id, rollout_id: id, content: 'text' })));
  await expect(writer.close()).rejects.toMatchObject({ code, ids: refused, spool: new Spool(proxy.url, name).path });
  proxy.exchanges.length = 0;
  await new RolloutClient({ url: proxy.url }).store(name).writer().close();
  expect([proxy.exchanges, await ids()]).toEqual([[], stored]);
  expect(await sync()).toMatchObject({ code: 1, stdout: expect.stringContaining(`Refused: ${refused.length} record`) });
});

test('a wider token sends only what the token that added them allowed', async () => {
  const { admin, proxy, open, end, ids, spool, sync } = await outage();
  const { token } = await admin.createToken({ access: 'append', stores: 'run', rollouts: 'r17', ttl_secs: 600 });
  const writer = new RolloutClient({ url: proxy.url, token, retries: 0 }).store('run').writer();
  await writer.add([{ rollout_id: 'r19' }, { id: 'r170', rollout_id: 'r17' }, { id: 'r17/0', rollout_id: 'r17' }]);
  await expect(writer.close()).rejects.toMatchObject({ code: 'OVERLOADED' });
  const [name = ''] = await spool.names();
  expect((await spool.read(name))?.head).toHaveProperty('scope', { access: 'append', stores: 'run', rollouts: 'r17' });
  end();
  await open().writer().close();
  expect([await ids(), await spool.names()]).toEqual([['r17/0'], []]);
  expect((await sync()).stdout).toMatch(/Refused: 2 records.*r19/);
});

test.each(['process.exit(0)', 'throw new Error()'])(
  '%s leaves the records in the spool, and says so',
  async (ending) => {
    const { open, end, ids, spool, proxy } = await outage();
    const script = join(newFolder(), 'worker.mts');
    writeFileSync(
      script,
      `import { RolloutClient } from ${JSON.stringify(join(PROJECT_ROOT, 'clients/typescript/index.ts'))};
     const writer = new RolloutClient().store('run').writer();
     process.on('exit', () => writer.add([{ id: 'last', rollout_id: 'r' }]));
     await writer.add([{ id: 'first', rollout_id: 'r' }]);
     ${ending};`,
    );
    const child = spawnScript(script, { ROLLOUT_URL: proxy.url });
    await child.exited;
    end();
    await open().writer().close();
    expect([await ids(), child.output.stderr]).toEqual([['first', 'last'], expect.stringContaining(spool.path)]);
  },
);

test('an upload that the service deleted before a lost reply is made again', async () => {
  const { direct, proxy } = await outage();
  await direct.add([{ rollout_id: 'gone' }], { flush: true });
  await direct.erase({ rollout_ids: ['gone'] });
  const faults = [{ kind: 'drop_reply' } as const];
  proxy.rule = ({ url }) => (url.includes('upload=') ? faults.pop() : undefined);
  const store = new RolloutClient({ url: proxy.url }).store('run');
  expect(await store.add([{ id: 'big', rollout_id: 'gone', binary_payload: randomBytes(5e6) }])).toMatchObject({
    ids: ['big'],
  });
  expect(proxy.exchanges.filter(({ method }) => method === 'PUT')).toHaveLength(2);
});
