import { expect, onTestFinished, test, vi } from 'vitest';
import { FencedError, RolloutClient, type StoreClient } from '../../clients/typescript/index.ts';
import { folderBackend } from '../support/backends.ts';
import { idsOf, range, record } from '../support/records.ts';
import { serve } from '../support/serve.ts';
import { connected } from './connected.ts';
import { useOwnSpool } from './own-spool.ts';
import { raced } from './raced.ts';

useOwnSpool();

const at = (step: number, id = `s${step}`) => record(id, { step });
const visibleIn = async (store: StoreClient) => idsOf((await store.list({ consistent: true })).records);

/** A worker that has written step 1, and a trainer with a client of its own. */
async function running() {
  const { store: worker, ...rest } = await connected();
  await worker.add([at(1)]);
  return { ...rest, worker, trainer: new RolloutClient({ url: rest.proxy.url }).store('run') };
}

function gate() {
  let open = (): void => {};
  const until = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { fault: { kind: 'hold', until } as const, open };
}

function silenceWarnings() {
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  return warn;
}

test('a worker that outlives a rewind is fenced until it rejoins, and can still annotate', async () => {
  const { worker, trainer, client } = await running();
  await trainer.rewind({ step: 2 });
  await trainer.add([at(2)]);
  await client.createStore('run', { existOk: true });
  const refusal = await worker.add([at(2, 'stale')]).catch((error) => error);
  expect(refusal).toBeInstanceOf(FencedError);
  expect(refusal).toMatchObject({ code: 'FENCED', ids: ['stale'] });
  await worker.annotate('rollout-of-s1', { reward: 0, content: 'Wrong' });
  const grade = { id: 'grade', rollout_id: 'rollout-of-s1', metrics: { format: 1 } };
  await expect(worker.add([grade])).rejects.toMatchObject({ code: 'FENCED', ids: ['grade'] });
  await expect(worker.add([at(2, 'stale')])).rejects.toBeInstanceOf(FencedError);

  expect([worker.attempt, await worker.rejoin(), worker.attempt]).toEqual([0, 1, 1]);
  await worker.add([at(3)]);
  expect(await visibleIn(worker)).toEqual(['s1', 's2', expect.stringMatching(/^annotation/), 's3']);
});

test('a grader that outlives a rewind is told once to rejoin', async () => {
  const { worker, trainer } = await running();
  const warn = silenceWarnings();
  const grade = (id: string) => worker.add([{ id, rollout_id: 'rollout-of-s1', reward: 1 }]);
  await grade('a');
  await trainer.rewind({ step: 2 });
  await grade('b');
  await grade('c');
  expect(worker.attempt).toBe(0);
  await worker.rejoin();
  await grade('d');
  expect(warn.mock.calls).toEqual([[expect.stringMatching(/in attempt 1.*rejoin/), 'RolloutStoreFencedWarning']]);
  expect(await visibleIn(worker)).toEqual(['s1', 'a', 'b', 'c', 'd']);
});

test('a worker hears of an acknowledged add that raced a rewind', async () => {
  const { worker, writeToken } = await raced();
  const warn = silenceWarnings();
  await worker.flush();
  expect(warn.mock.calls).toEqual([[expect.stringContaining('1 record(s)'), 'RolloutStoreFencedWarning']]);
  expect(await worker.writeStatus(writeToken)).toEqual({ state: 'rejected', conflicting_rows: 0, fenced_rows: 1 });
});

test('a dry run and an annotation leave the attempt as it is', async () => {
  const { worker, trainer } = await running();
  await trainer.annotate('rollout-of-s1', { reward: 1 });
  expect(trainer.attempt).toBeUndefined();
  await trainer.rewind({ step: 2 });
  expect(await worker.rewind({ step: 1 }, { dryRun: true })).toMatchObject({ attempt: 1, hidden_rows: 2 });
  expect([worker.attempt, trainer.attempt]).toEqual([0, 1]);
});

test('a new store of the same name starts with no attempt held, through any handle', async () => {
  const { worker, client, proxy } = await running();
  const other = new RolloutClient({ url: proxy.url });
  await worker.rewind({ step: 1 });
  await client.deleteStore('run');
  await other.createStore('run');
  await worker.add([at(1)]);
  await client.store('run').rewind({ step: 2 });
  expect(worker.attempt).toBe(1);
  await other.deleteStore('run');
  await client.createStore('run', { existOk: true });
  await worker.add([at(2)]);
  expect([worker.attempt, await visibleIn(worker)]).toEqual([0, ['s2']]);
});

test('an append token is fenced too, and can rejoin', async () => {
  const admin = 'test-admin-token-0123456789abcdef';
  const { url } = await serve(folderBackend.newEnv({ ROLLOUT_ADMIN_TOKEN: admin }));
  const client = new RolloutClient({ url, token: admin });
  const trainer = await client.createStore('run');
  const { token } = await client.createToken({ access: 'append', stores: 'run', ttl_secs: 60 });
  const worker = new RolloutClient({ url, token }).store('run');
  await worker.add([at(1)]);
  await trainer.rewind({ step: 2 });
  await expect(worker.add([at(2)])).rejects.toBeInstanceOf(FencedError);
  await worker.rejoin();
  await worker.add([at(3)]);
  expect([worker.attempt, await visibleIn(trainer)]).toEqual([1, ['s1', 's3']]);
});

test('the rest of an add that takes several requests stays out of the next attempt', async () => {
  const { worker, proxy, adds } = await running();
  const trainer = new RolloutClient({ url: proxy.url }).store('run');
  await worker.rewind({ step: 2 });
  const [fresh, second] = [new RolloutClient({ url: proxy.url }).store('run'), gate()];
  proxy.rule = ({ url }) => (url.includes('/records') && adds().length === 3 ? second.fault : undefined);
  const adding = fresh.add(range(1001).map((nth) => record(`${nth}`, { step: 2, binary_payload: '' }))).catch((e) => e);
  await expect.poll(adds).toHaveLength(3);
  await trainer.rewind({ step: 2 });
  second.open();
  expect([await adding, await visibleIn(trainer)]).toMatchObject([{ code: 'FENCED', ids: ['1000'] }, ['s1']]);
});

test('a fenced writer sends nothing more, and what it had queued stays out after a rejoin', async () => {
  const { worker, trainer, proxy, adds } = await running();
  silenceWarnings();
  await trainer.rewind({ step: 2 });
  const [writer, first] = [worker.writer(), gate()];
  proxy.rule = ({ url }) => (url.includes('/records') ? first.fault : undefined);
  await writer.add([at(2, 'sent')]);
  await expect.poll(adds).toHaveLength(2);
  await writer.add([at(2, 'queued')]);
  await worker.rejoin();
  await writer.add([at(2, 'new')]);
  first.open();
  const failure = await writer.close().catch((error) => error);
  expect(failure).toBeInstanceOf(FencedError);
  expect([failure.ids, adds().length, await visibleIn(worker)]).toEqual([['sent', 'queued'], 3, ['s1', 'new']]);
});

test("a writer's add throws once the writer has been fenced", async () => {
  const { worker, trainer } = await running();
  silenceWarnings();
  await trainer.rewind({ step: 2 });
  const writer = worker.writer();
  await writer.add([at(2)]);
  // This waits for the writer.
  await worker.rewind({ step: 2 }, { dryRun: true });
  await expect(writer.add([at(3)])).rejects.toMatchObject({ code: 'FENCED', ids: ['s3'] });
});

test("a client's own rewind covers what its writer had queued, and the writer goes on", async () => {
  const { worker, proxy, adds } = await running();
  const [writer, first] = [worker.writer(), gate()];
  proxy.rule = ({ url }) => (url.includes('/records') ? first.fault : undefined);
  await writer.add([at(2)]);
  await expect.poll(adds).toHaveLength(2);
  await writer.add([at(1, 'slow'), at(3)]);
  const rewinding = worker.rewind({ step: 2 });
  await worker.observe();
  first.open();
  expect(await rewinding).toMatchObject({ hidden_rows: 2, attempt: 1 });
  await writer.add([at(2, 'again')]);
  await writer.close();
  expect(await visibleIn(worker)).toEqual(['s1', 'slow', 'again']);
});

test.for([{ to: 1 }, { step: 2 }, { step: 2, attempt: 0 }, { rollout_ids: ['rollout-of-s2'] }])(
  'a rewind %j whose reply is lost begins one attempt, and does not hide what was written since',
  async (target) => {
    const { worker, direct, proxy } = await running();
    await worker.add([at(2)]);
    const retry = gate();
    let rewinds = 0;
    proxy.rule = ({ url }) =>
      url.endsWith('/rewind') ? [{ kind: 'drop_reply' } as const, retry.fault][rewinds++] : undefined;
    const rewinding = worker.rewind(target);
    await expect.poll(() => rewinds).toBe(2);
    await direct.add([record('s2', { step: 2, content: 'again' })], { flush: true });
    retry.open();
    expect(await rewinding).toMatchObject({ hidden_rows: 1, attempt: 1 });
    expect((await worker.list()).records).toMatchObject([{ id: 's1' }, { id: 's2', content: 'again' }]);
    expect((await worker.info()).attempt).toBe(1);
  },
);

test('a rewind from an attempt that has ended is refused', async () => {
  const { worker, trainer } = await running();
  await trainer.rewind({ step: 5 });
  await expect(worker.rewind({ step: 1 }, { ifAttempt: 0 })).rejects.toMatchObject({ code: 'ALREADY_EXISTS' });
  expect([worker.attempt, await visibleIn(worker)]).toEqual([0, ['s1']]);
});

test('a misspelt option is an error, and nothing is done', async () => {
  const { worker, client } = await running();
  const calls: Record<string, () => unknown> = {
    dryrun: () => worker.rewind({ step: 1 }, { dryrun: true } as never),
    dryRun: () => worker.rewind({ step: 1, dryRun: true } as never),
    dry: () => worker.erase({ before: 1 }, { dry: true } as never),
    dry_run: () => worker.erase({ before: 1, dry_run: true } as never),
    Flush: () => worker.add([at(2)], { Flush: true } as never),
    flsh: () => worker.annotate('rollout-of-s1', { reward: 1 }, { flsh: true } as never),
    rewad: () => worker.annotate('rollout-of-s1', { rewad: 1 } as never),
    maxBytes: () => worker.writer({ maxBytes: 1 } as never),
    seal: () => worker.writer().close({ seal: true } as never),
    wait: () => worker.writeStatus('token', { wait: 1 } as never),
    exist_ok: () => client.createStore('other', { exist_ok: true } as never),
    baseUrl: () => new RolloutClient({ baseUrl: 'x' } as never),
    filter: () => worker.list({ filter: { step: 2 } } as never),
    were: () => worker.rollouts({ were: { step: 2 } } as never).next(),
  };
  for (const [name, call] of Object.entries(calls)) await expect(async () => call()).rejects.toThrow(name);
  await expect(worker.erase({ before: 1 }, true as never)).rejects.toThrow('dryRun');
  expect([await visibleIn(worker), (await worker.info()).attempt]).toEqual([['s1'], 0]);
});
