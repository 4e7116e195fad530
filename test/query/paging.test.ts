import { expect, test } from 'vitest';
import { startInstance } from '../faults/instance.ts';
import { describeBackends } from '../support/backends.ts';
import { idsOf, range, records } from '../support/records.ts';
import { serveStore } from '../support/serve.ts';
import { ModelledStore } from './modelled-store.ts';

const HOUR_MS = 3_600_000;

describeBackends('versions and cursors', (backend) => {
  test('in every sorted list, next goes on where the page ended, with no gap and no repeat', async () => {
    const store = await serveStore(backend.newEnv());
    const steps = [-3, 5, 6, 40, undefined];
    const sent = range(15).map((nth) => ({
      id: `${nth}`,
      rollout_id: `r${nth}`,
      step: steps[nth % 5],
      dataset: `d${nth % 3}`,
      reward: (nth * 7) % 15,
    }));
    await store.add(sent, { flush: true });
    type Page = { rows?: object[]; rollouts?: object[]; next: number; has_more: boolean };
    const read = (path: string, query: object) => store.require<Page>(200, 'GET', path, { query: { ...query } });
    const lists: [string, object, number][] = [
      ['/stats', {}, 5],
      ['/stats', { by: 'step,dataset' }, 15],
      ['/stats', { by: 'step,dataset', from: 6 }, 9],
      ['/stats', { order: '-reward' }, 5],
      ['/stats', { by: 'dataset' }, 3],
      ['/trajectories', { order: '-reward' }, 15],
    ];
    for (const [path, query, length] of lists) {
      const whole = await read(path, query);
      expect(whole.rows ?? whole.rollouts).toHaveLength(length);
      for (const parameter of ['from', 'offset']) {
        const items = [];
        for (let page: Page | undefined; page?.has_more !== false && items.length <= length; ) {
          page = await read(path, { ...query, limit: 2, ...(page && { [parameter]: page.next }) });
          items.push(...(page.rows ?? page.rollouts ?? []));
        }
        expect(items, `${path} ${JSON.stringify(query)} by ${parameter}`).toEqual(whole.rows ?? whole.rollouts);
      }
    }
  });

  test('paging during writes, flushes and merges yields each record once', async () => {
    const store = await serveStore(backend.newEnv());
    const batches = range(9).map((nth) => records(`batch${nth}`, 7, { role: nth % 2 ? 'tool' : 'user', reward: 1 }));
    let isWriting = true;
    async function write(): Promise<void> {
      for (const [nth, batch] of batches.entries()) {
        await store.add(batch);
        await (nth % 3 === 2 ? store.cleanup() : store.flush());
      }
    }
    type Page = { records?: { id: string }[]; groups?: { rollouts: Page[] }[]; next: number; has_more: boolean };
    const idsIn = (page: Page): string[] =>
      page.groups?.flatMap(({ rollouts }) => rollouts.flatMap(idsIn)) ?? idsOf(page.records ?? []);
    async function follow(path: string, query: object): Promise<string[]> {
      const ids: string[] = [];
      for (let from = 0; ; ) {
        const isLastPass = !isWriting;
        const page = await store.require<Page>(200, 'GET', path, {
          query: { ...query, from, limit: 5, columns: 'id' },
        });
        ids.push(...idsIn(page));
        from = page.next;
        if (isLastPass && !page.has_more) return ids;
      }
    }

    const [all, tools, grouped] = await Promise.all([
      follow('/records', {}),
      follow('/records', { filters: { role: 'tool' } }),
      follow('/groups', { size: 1 }),
      write().finally(() => {
        isWriting = false;
      }),
    ]);
    expect(all).toEqual(idsOf(batches.flat()));
    expect(tools).toEqual(idsOf(batches.flat().filter(({ role }) => role === 'tool')));
    expect(grouped).toEqual(all);
  });

  test('an as_of answer is identical after later writes and merges', async () => {
    const { api, skip } = await startInstance(backend.newEnv());
    const store = await api.createStore();
    const turn = { problem_id: 'p', step: 1 };
    await store.add([{ id: 'a', rollout_id: 'a', reward: 1, ...turn }], { flush: true });
    await store.add([{ id: 'b', rollout_id: 'b', ...turn }], { flush: true });
    const paths = ['records?', 'records?filters={"step":1}', 'records/late?', 'trajectories/a?', 'stats?'];
    const groups = ['size=1', 'size=1&limit=1', 'size=2', 'size=2&incomplete'].map((query) => `groups?${query}`);
    const read = (version: string): Promise<unknown[]> =>
      Promise.all([...paths, ...groups].map((path) => store.require(200, 'GET', `/${path}${version}`)));
    const before = await read('');

    const later = [
      { id: 'late', rollout_id: 'b', reward: 0 },
      { id: 'regrade', rollout_id: 'a', reward: 0.5, step: 1 },
    ];
    await store.add(later, { flush: true });
    expect(await read('&as_of=2')).toEqual(before);
    await store.cleanup();
    skip(HOUR_MS);
    await store.cleanup();
    expect(await read('&as_of=2')).toEqual(before);
    for (const [index, answer] of (await read('')).entries()) expect(answer).not.toEqual(before[index]);
  });

  test('a read whose tables are swept from under it answers the version that it started on', async () => {
    const store = await ModelledStore.start({}, backend.newEnv());
    await store.add(records('early', 3));
    const { tables } = store.instance.runtime;
    const read = tables.read;
    tables.read = async (...call) => {
      tables.read = read;
      await store.api.add(records('late', 2));
      await store.api.cleanup();
      store.instance.skip(HOUR_MS);
      await store.api.cleanup();
      await expect(tables.read(...call)).rejects.toThrow();
      return tables.read(...call);
    };
    expect(await store.checkList({})).toBe(3);
  });

  test('consistent=true includes every acknowledged write', async () => {
    const store = await serveStore(backend.newEnv());
    const paths = ['records?', 'records/ID?', 'trajectories/ID?', 'groups?size=1', 'stats?by=problem_id'];
    for (const [index, path] of paths.entries()) {
      const id = `fresh-${index}`;
      await store.add([{ id, rollout_id: id, step: 1, reward: 1 }]);
      const read = async (suffix: string): Promise<string> =>
        JSON.stringify(await store.require(200, 'GET', `/${path.replace('ID', id)}${suffix}`));
      expect(await read('')).not.toContain(id);
      expect(await read('&consistent=true')).toContain(id);
    }
  });
});
