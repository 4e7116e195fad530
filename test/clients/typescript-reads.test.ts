import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { RolloutClient } from '../../clients/typescript/index.ts';
import { range } from '../support/records.ts';
import { all, connected } from './connected.ts';

/** A server that gives these replies in turn, as one does whose reads run out of time. */
async function scripted(replies: object[]) {
  const queries: Record<string, string>[] = [];
  const server = createServer(({ url }, response) => {
    const reply = replies[queries.push(Object.fromEntries(new URL(`http://x${url}`).searchParams)) - 1] ?? {};
    response.writeHead('error' in reply ? 413 : 200).end(JSON.stringify({ version: 90, ...reply }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { store: new RolloutClient({ url }).store('run'), queries };
}

test('a wait that goes on asks only for the time that is left', async () => {
  const { store, queries } = await scripted([
    { groups: [], next: 10, has_more: true },
    { groups: [], next: 20, has_more: false },
  ]);
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers());
  const listing = store.listGroups({ size: 2, wait: 20 });
  vi.advanceTimersByTime(15_000);
  await listing;
  expect(queries.map(({ wait }) => wait)).toEqual(['20', '5']);
});

test('annotate takes several rollouts, and none is annotated if one is unknown', async () => {
  const { store } = await connected();
  await store.add([{ rollout_id: 'a' }, { rollout_id: 'b' }]);
  await expect(store.annotate(['a', 'typo'], { reward: 0 })).rejects.toMatchObject({ code: 'NOT_FOUND' });
  await store.annotate(['a', 'b'], { reward: 1 }, { flush: true });
  expect(await all(store.rollouts())).toMatchObject(range(2).map(() => ({ num_records: 2, reward: 1 })));
});
