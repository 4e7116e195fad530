import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { RolloutClient } from '../../clients/typescript/index.ts';
import { prepareAll, splitIntoAdds } from '../../clients/typescript/outgoing.ts';
import { describeBackends } from '../support/backends.ts';
import { range, record, records } from '../support/records.ts';
import { longTest } from '../support/size.ts';
import { connected } from './connected.ts';
import { useOwnSpool } from './own-spool.ts';

useOwnSpool();

test('a bad record throws before anything is sent', async () => {
  const { store, adds } = await connected();
  await expect(store.add([record('a'), record('b', { step: 0.5 })])).rejects.toMatchObject({
    message: expect.stringContaining('records[1].step: 0.5 is not an integer'),
    record: 1,
  });
  expect(adds()).toEqual([]);
});

test('adds are cut between rollouts, and within one only at a limit', () => {
  const sizes = (batch: object[], target: number) =>
    splitIntoAdds(prepareAll(batch.map((one) => ({ rollout_id: 'r', ...one }))), target).map(({ length }) => length);
  expect(
    sizes(
      [...'aabbbc'].map((rollout_id) => ({ rollout_id })),
      1,
    ),
  ).toEqual([2, 3, 1]);
  expect(
    sizes(
      [...'ababc'].map((rollout_id) => ({ rollout_id })),
      1,
    ),
  ).toEqual([4, 1]);
  expect(
    sizes(
      range(2001).map(() => ({ binary_payload: '' })),
      1e9,
    ),
  ).toEqual([1000, 1000, 1]);
});

test('interleaved rollouts that no add can hold are sent whole, one after another', () => {
  const turns = prepareAll(range(1200).map((at) => ({ id: `${at}`, rollout_id: `r${at % 2}`, binary_payload: '' })));
  expect(splitIntoAdds(turns).map((add) => add.map(({ id }) => Number(id)))).toEqual(
    [0, 1].map((rollout) => range(600).map((turn) => 2 * turn + rollout)),
  );
});

describeBackends('the client', (backend) => {
  longTest('splits what is large, uploads what cannot be split, and follows a 303', async () => {
    const { store, adds } = await connected(backend);
    const payloads = [3e6, 3e6, 5e6].map((size) => randomBytes(size));
    await store.add(
      payloads.map((binary_payload, at) => record(`${at}`, { binary_payload })),
      { flush: true },
    );
    expect(adds().map(({ url }) => url.includes('upload='))).toEqual([false, false, true]);
    for (const [at, payload] of payloads.entries())
      expect(payload.equals((await store.blob(`${at}`)) as Uint8Array)).toBe(true);
  });
});

test('the token never follows a redirect', async () => {
  const seen: unknown[] = [];
  const server = createServer(({ url, headers }, reply) => {
    seen.push(headers.authorization);
    reply.writeHead(url === '/signed' ? 200 : 303, { location: '/signed' }).end('{"stores":[]}');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  await new RolloutClient({
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    token: 'secret',
  }).listStores();
  expect(seen).toEqual(['Bearer secret', undefined]);
});

test("a writer's add returns before the reply, even when the buffer is full", async () => {
  const { store, proxy, adds } = await connected();
  let open = (): void => {};
  const until = new Promise<void>((resolve) => (open = resolve));
  proxy.rule = () => ({ kind: 'hold', until });
  const writer = store.writer({ maxBufferBytes: 1000 });
  await writer.add(records('small', 2));
  await writer.add(records('many', 50));
  expect(adds().filter(({ status }) => status)).toEqual([]);
  open();
  await writer.close();
  expect((await store.list({ consistent: true })).records).toHaveLength(52);
  await expect(writer.add(records('late', 1))).rejects.toThrow('closed');
});
