import { expect, onTestFinished, test, vi } from 'vitest';
import { FencedError, RolloutClient, type StoreClient } from '../../clients/typescript/index.ts';
import { idsOf, range, record } from '../support/records.ts';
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

test('a worker hears of an acknowledged add that raced a rewind', async () => {
  const { worker, writeToken } = await raced();
  const warn = silenceWarnings();
  await worker.flush();
  expect(warn.mock.calls).toEqual([[expect.stringContaining('1 record(s)'), 'RolloutStoreFencedWarning']]);
  expect(await worker.writeStatus(writeToken)).toEqual({ state: 'rejected', conflicting_rows: 0, fenced_rows: 1 });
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
