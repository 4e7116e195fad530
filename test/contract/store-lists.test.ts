import { expect, test, vi } from 'vitest';
import { pageOfStores } from '../../lib/store/read/store-list.ts';
import { type Instance, startInstance } from '../faults/instance.ts';
import { folderBackend } from '../support/backends.ts';
import { range, record } from '../support/records.ts';
import { expectRefusal } from '../support/refusal.ts';

type Page = { stores: { name: string; last_step?: object; error?: string }[]; next?: string };

async function withStores(tagsByName: Record<string, string[]>): Promise<Instance> {
  const instance = await startInstance(folderBackend.newEnv());
  for (const [name, tags] of Object.entries(tagsByName))
    await instance.api.require(201, 'POST', '/rollouts', { json: { name, tags } });
  return instance;
}

const namesOf = ({ stores }: Page) => stores.map(({ name }) => name);

test.for(['/rollouts', '/runs'])('%s is in natural order, across pages too, and takes tag and search', async (path) => {
  const { api } = await withStores({
    'sweep-11': ['lr', 'Qwen 7B'],
    'sweep-2': ['lr'],
    'sweep-02': [],
    'sweep-100': ['lr', '[x]'],
    Tiny: ['qwen'],
    base: [],
  });
  const pages = async (query: object) => {
    const found: string[][] = [];
    for (let from: object | undefined = {}; from; ) {
      const page: Page = await api.require(200, 'GET', path, { query: { ...query, ...from } });
      found.push(namesOf(page));
      from = page.next === undefined ? undefined : { from: page.next };
    }
    return found;
  };
  const all = ['base', 'sweep-02', 'sweep-2', 'sweep-11', 'sweep-100', 'Tiny'];
  expect(await pages({})).toEqual([all]);
  expect(await pages({ limit: 2 })).toEqual([all.slice(0, 2), all.slice(2, 4), all.slice(4)]);
  expect(await pages({ limit: 2, tag: 'lr' })).toEqual([['sweep-2', 'sweep-11'], ['sweep-100']]);
  expect(await pages({ tag: 'lr,Qwen 7B' })).toEqual([['sweep-11']]);
  expect(await pages({ tag: ['[x]'] })).toEqual([['sweep-100']]);
  expect(await pages({ tag: 'l' })).toEqual([[]]);
  expect(await pages({ search: 'QWEN' })).toEqual([['sweep-11', 'Tiny']]);
  expect(await pages({ search: ' p-1  qwen' })).toEqual([['sweep-11']]);
  expect(await pages({ search: 's.eep' })).toEqual([[]]);
  expectRefusal(await api.send('GET', path, { query: { limit: 0 } }), 'INVALID_REQUEST', 'limit');
});

test('a list that runs out of time gives a cursor within reach of the token, and is never cut short silently', async () => {
  const { runtime } = await withStores({ a1: [], a2: [], a3: [] });
  const late = { reaches: (name: string) => name !== 'a2', deadline: { remainingMs: () => 0 }, atOnce: 4 };
  expect(await pageOfStores(runtime, { ...late, query: { limit: 9 } })).toMatchObject({
    stores: [{ name: 'a1' }],
    next: 'a3',
  });
  await expect(pageOfStores(runtime, { ...late, query: {} })).rejects.toMatchObject({ code: 'TOO_LARGE' });
});

test.for(['/rollouts', '/runs'])('%s names a damaged store, and lists the others', async (path) => {
  const { api, runtime } = await withStores({ bad: [], good: [] });
  await runtime.objects.put('stores/bad.json', Buffer.alloc(100, '?'));
  const { stores } = await api.require<Page>(200, 'GET', path);
  expect(stores.map(({ name, error }) => [name, error])).toEqual([
    ['bad', expect.stringContaining('is damaged')],
    ['good', undefined],
  ]);
});

test("a run's last step is the greatest that shows a reward, through late grades, rewinds and erasures", async () => {
  const { api, runtime } = await withStores({ run: [] });
  const store = api.store();
  const entry = async () => (await api.require<Page>(200, 'GET', '/runs')).stores[0];
  const graded = (step: number) => range(2).map((nth) => record(`${step}-${nth}`, { step, reward: step + nth }));
  await store.add([1, 2, 5000].flatMap(graded));
  expect(await entry()).toMatchObject({ row_count: 0, unflushed_rows: 6 });
  expect(await entry()).not.toHaveProperty('last_step');

  await store.add([record('late', { step: 5010 }), record('stepless', { reward: 9 })], { flush: true });
  expect(await entry()).toMatchObject({
    row_count: 8,
    unflushed_rows: 0,
    last_step: { step: 5000, reward: 5000.5, rollouts: 2 },
  });
  await store.add([{ id: 'grade', rollout_id: 'rollout-of-late', role: 'grader', reward: -1 }], { flush: true });
  expect((await entry())?.last_step).toEqual({ step: 5010, reward: -1, rollouts: 1 });
  await store.rewind({ step: 3 });
  expect((await entry())?.last_step).toEqual({ step: 2, reward: 2.5, rollouts: 2 });
  await store.require(200, 'POST', '/erase', { json: { rollout_ids: ['rollout-of-2-1'] } });
  expect((await entry())?.last_step).toEqual({ step: 2, reward: 2, rollouts: 1 });

  // A run that has not changed is not counted again.
  const blocks = vi.spyOn(runtime.summaryBlocks, 'get');
  await entry();
  expect(blocks).not.toHaveBeenCalled();
});
