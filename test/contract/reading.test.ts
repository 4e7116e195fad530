import { expect, test } from 'vitest';
import type { StoreApi } from '../support/api.ts';
import { describeBackends } from '../support/backends.ts';
import { idsOf, range, record, records } from '../support/records.ts';
import { expectRefusal } from '../support/refusal.ts';
import { serveStore } from '../support/serve.ts';

describeBackends('reading', (backend) => {
  /** Six records, f down to a, over a base table and two generations. */
  async function filledStore(): Promise<StoreApi> {
    const store = await serveStore(backend.newEnv());
    await store.add([record('f', { role: 'user', step: 0 }), record('e', { role: 'tool', step: 1, reward: 0.1 })]);
    await store.cleanup();
    await store.add([record('d', { step: 1, include_in_training: false }), record('c', { role: 'tool', step: 2 })], {
      flush: true,
    });
    await store.add([record('b', { role: 'tool', step: 1 }), record('a', { content: "it's" })], { flush: true });
    return store;
  }

  test('records come in the order added, with dense positions', async () => {
    const store = await filledStore();
    expect(await store.list()).toMatchObject({
      records: [...'fedcba'].map((id, position) => ({ id, position })),
      next: 6,
      has_more: false,
      version: 6,
    });
  });

  test('a reply fills in the defaults and leaves out unset fields', async () => {
    const store = await serveStore(backend.newEnv());
    await store.add([{ id: 'a', rollout_id: 'r', content: '', reward: 0, output_tokens: [] }], { flush: true });
    expect(await store.get('a')).toEqual({
      id: 'a',
      rollout_id: 'r',
      problem_id: 'r',
      role: 'assistant',
      content_type: 'text/plain',
      sequence_order: 0,
      created_at: expect.stringMatching(/^\d{4}-\d\d-\d\dT[\d:.]+Z$/),
      content: '',
      reward: 0,
      output_tokens: [],
      num_output_tokens: 0,
      position: 0,
    });
  });

  test('filters test equality, are joined by AND, and take values as data', async () => {
    const store = await filledStore();
    const cases: [filters: object, ids: string][] = [
      [{}, 'fedcba'],
      [{ role: 'tool' }, 'ecb'],
      [{ role: 'tool', step: 1 }, 'eb'],
      [{ role: '', step: 1 }, ''],
      [{ role: 'assistant' }, 'da'],
      [{ step: 0 }, 'f'],
      [{ reward: 0.1 }, 'e'],
      [{ include_in_training: false }, 'd'],
      [{ rollout_id: 'rollout-of-c' }, 'c'],
      [{ content: "it's" }, 'a'],
      [{ role: "tool' OR role = 'user" }, ''],
      [{ dataset: 'unset-everywhere' }, ''],
    ];
    for (const [filters, ids] of cases) expect(await store.ids({ filters }), JSON.stringify(filters)).toEqual([...ids]);
  });

  test('limit and offset page across tables, and count only what matches', async () => {
    const store = await filledStore();
    const filters = { role: 'tool' };
    const cases: [query: Record<string, unknown>, ids: string, hasMore: boolean][] = [
      [{ limit: 2 }, 'fe', true],
      [{ limit: 4, offset: 1 }, 'edcb', true],
      [{ limit: 6 }, 'fedcba', false],
      [{ offset: 3 }, 'cba', false],
      [{ offset: 7 }, '', false],
      [{ filters, limit: 1, offset: 1 }, 'c', true],
      [{ filters, limit: 2, offset: 1 }, 'cb', false],
    ];
    for (const [query, ids, has_more] of cases) {
      const records = [...ids].map((id) => ({ id }));
      expect(await store.list(query), JSON.stringify(query)).toMatchObject({ records, has_more, version: 6 });
    }
  });

  test('a list with no limit is never cut short', async () => {
    const store = await serveStore(backend.newEnv());
    await store.add(records('a', 2500), { flush: true });
    expect((await store.list()).records.map(({ position }) => position)).toEqual(range(2500));
  });

  test('a bad query is a 400 that names what is wrong', async () => {
    const store = await serveStore(backend.newEnv());
    const cases: [query: Record<string, unknown>, mention: string][] = [
      [{ filters: '{"role":' }, 'filters'],
      [{ filters: ['role'] }, 'filters'],
      [{ filters: { rol: 'tool' } }, 'role'],
      [{ filters: { step: 'three' } }, 'step'],
      [{ filters: { output_tokens: 1 } }, 'output_tokens'],
      [{ limit: -1 }, 'limit'],
      [{ limit: 'ten' }, 'limit'],
      [{ offset: 1.5 }, 'offset'],
    ];
    for (const [query, mention] of cases) {
      expectRefusal(await store.send('GET', '/records', { query }), 'INVALID_REQUEST', mention);
    }
  });

  test('get finds any id, before and after a merge, and answers null for an unknown one', async () => {
    const store = await serveStore(backend.newEnv());
    const batch = ['a/b', 'a b+c', "it's", '"a"', 'a\\', '50%', 'a%2Fb', 'a?b#c', '数学🙂'].map((id) => record(id));
    await store.add(batch);
    for (const job of ['flush', 'cleanup'] as const) {
      await store[job]();
      expect(await Promise.all(idsOf(batch).map((id) => store.get(id)))).toMatchObject(batch);
      expect(await store.require(200, 'GET', '/records/a')).toEqual({ record: null });
    }
  });
});
