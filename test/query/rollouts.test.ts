import { describe, expect, test } from 'vitest';
import { hashText } from '../../lib/format/hashes.ts';
import { tableFromIPC } from '../../lib/record/arrow/apache.cjs';
import { ANNOTATION } from '../../lib/record/rollout-fields.ts';
import { folderBackend } from '../support/backends.ts';
import { range } from '../support/records.ts';
import { expectRefusal } from '../support/refusal.ts';
import { serveStore } from '../support/serve.ts';
import { ModelledStore } from './modelled-store.ts';

async function storeWith(...adds: object[][]) {
  const store = await serveStore(folderBackend.newEnv());
  let ids = 0;
  for (const records of adds)
    await store.add(
      records.map((record) => ({ id: `record-${ids++}`, ...record })),
      { flush: true },
    );
  const get = (path: string, query = {}) => store.require(200, 'GET', path, { query });
  const picked = async (query: object) =>
    (await get('/trajectories', query)).rollouts.map(({ rollout_id }) => rollout_id);
  return { store, get, picked };
}

describe('where picks rollouts', () => {
  const cutOff = [
    { rollout_id: 'cut', step: 10, problem_id: 'p', role: 'user' },
    { rollout_id: 'cut', sequence_order: 1, stop_reason: 'length', num_output_tokens: 7 },
    {
      rollout_id: 'whole',
      step: 10,
      problem_id: 'p',
      stop_reason: 'stop',
      reward: 1,
      metrics: { correct: 1, format: 1 },
    },
    { rollout_id: 'early', step: 9, problem_id: 'p', reward: 1 },
  ];
  const late = [{ rollout_id: 'cut', ...ANNOTATION, reward: 0, include_in_training: false, metrics: { correct: 0 } }];

  test('by what any of their records set, and so does filters', async () => {
    const { get, store } = await storeWith(cutOff, late);
    expect((await get('/stats', { filters: { stop_reason: 'length' } })).rows).toMatchObject([
      { key: 10, rollouts: 1 },
    ]);
    expect((await get('/stats', { where: { stop_reason: 'length' } })).rows).toMatchObject([{ key: 10, rollouts: 1 }]);
    const kept = await get('/stats', { where: { step: 10, include_in_training: { ne: false } } });
    expect(kept.rows).toMatchObject([{ rollouts: 1, reward: { mean: 1 } }]);
    expect(await store.ids({ where: { step: { gte: 10 } } })).toEqual(['record-0', 'record-1', 'record-2', 'record-4']);
  });

  test('stats give each reward part, the stop reasons and pass@k', async () => {
    const { get } = await storeWith(cutOff, late);
    expect((await get('/stats', { from: 10 })).rows).toMatchObject([
      {
        reward: { mean: 0.5 },
        best_reward_mean: 1,
        metrics: { correct: { mean: 0.5, count: 2 }, format: { mean: 1, count: 1 } },
        stop_reasons: { length: 1, stop: 1 },
      },
    ]);
  });

  test('the latest annotation wins, and null unsets a metric', async () => {
    const regrade = (reward: number, metrics: object) => [{ rollout_id: 'whole', ...ANNOTATION, reward, metrics }];
    const { get, picked } = await storeWith(cutOff, regrade(0.5, { hack: 1 }), regrade(0, { format: null }));
    expect(await picked({ where: { reward: { gte: 1 } } })).toEqual(['early']);
    expect(
      (await get('/trajectories', { where: { 'metrics.hack': true }, columns: 'reward,metrics,num_records' })).rollouts,
    ).toEqual([{ rollout_id: 'whole', position: 2, reward: 0, metrics: { correct: 1, hack: 1 }, num_records: 3 }]);
  });

  test('a version compares and sorts as a number, and as text when given as text', async () => {
    const { get, picked, store } = await storeWith(
      range(12).map((nth) => ({ rollout_id: `v${nth + 1}`, policy_version: nth + 1, reward: 1 })),
    );
    expect(await picked({ where: { policy_version: { gte: 8 } } })).toEqual(['v8', 'v9', 'v10', 'v11', 'v12']);
    expect(await store.ids({ filters: { policy_version: { gte: 8 } } })).toHaveLength(5);
    expect(await picked({ where: { policy_version: { gte: '8' } } })).toEqual(['v8', 'v9']);
    expect(await picked({ order: '-policy_version', limit: 2 })).toEqual(['v12', 'v11']);
    expect((await get('/stats', { by: 'policy_version' })).rows.map(({ key }) => key)).toEqual(
      range(12).map((nth) => `${nth + 1}`),
    );
  });

  test('text finds what a transcript shows, tool calls as they are shown', async () => {
    const call = (given: unknown) => ({ tool_calls: [{ id: 'call-1', function: { name: 'bash', arguments: given } }] });
    const { picked } = await storeWith([
      { rollout_id: 'escaped', metadata: call(JSON.stringify({ command: 'echo "a\\b"\nsys.exit(0)' })) },
      { rollout_id: 'nested', metadata: call({ edits: [{ text: 'say "hi"' }] }) },
      { rollout_id: 'broken', metadata: call('{"command": sys.exit(1)') },
      { rollout_id: 'thought', rationale: 'I could SYS.EXIT(2)', metadata: { note: 'bash' } },
    ]);
    const shows = (test: object) => picked({ where: { any: { text: test } } });
    expect(await shows({ contains: '"a\\b"\n' })).toEqual(['escaped']);
    expect(await shows({ contains: 'say "hi"' })).toEqual(['nested']);
    expect(await shows({ contains: 'bash' })).toEqual(['escaped', 'nested', 'broken']);
    expect(await shows({ matches: 'sys\\.exit\\(\\d\\)' })).toEqual(['escaped', 'broken']);
    expect(await shows({ matches: '(?i)exit\\(2' })).toEqual(['thought']);
  });

  test("text and notes find what reads as one across a terminal's codes, and the codes too", async () => {
    const coloured = '\x1b[1;31mFAILED\x1b(B\x1b[m\x1b[?25l test_a';
    const { picked } = await storeWith([
      { rollout_id: 'said', content: coloured },
      { rollout_id: 'called', metadata: { tool_calls: [{ arguments: JSON.stringify({ log: coloured }) }] } },
      { rollout_id: 'long', content: `${'\x1b[32m....\x1b[0m'.repeat(100_000)}\n${coloured}` },
      { rollout_id: 'no-code', content: 'FAILED\x1b[ test_a' },
      { rollout_id: 'noted', role: 'grader', sequence_order: 2 ** 31 - 1, content: coloured },
    ]);
    for (const test of [{ contains: 'FAILED test_a' }, { matches: '(?m)^FAILED \\w+$' }, { contains: '\x1b[1;31m' }]) {
      expect(await picked({ where: { any: { text: test } } })).toEqual(['said', 'called', 'long']);
      expect(await picked({ where: { any: { notes: test } } })).toEqual(['noted']);
    }
    expect(await picked({ where: { any: { content: { contains: 'FAILED test_a' } } } })).toEqual([]);
  });

  test('a query by POST is the same query, and Arrow has the same rows', async () => {
    const { get, store } = await storeWith(cutOff, [{ rollout_id: 'cut', reward: 'NaN', metrics: { 'a, b': 2 } }]);
    const query = { where: { reward: { in: ['NaN', 1] } }, columns: ['reward', 'metrics.a, b', 'metrics'], limit: 2 };
    const posted = await store.require(200, 'POST', '/query/trajectories', { json: { ...query, as_of: null } });
    expect(posted).toEqual(await get('/trajectories', query));
    expect(posted).toMatchObject({
      rollouts: [{ reward: 'NaN', 'metrics.a, b': 2 }, { reward: 1 }],
      next: 3,
      has_more: true,
    });

    const headers = { accept: 'application/vnd.apache.arrow.stream' };
    const reply = await fetch(`${store.baseUrl}/query/trajectories`, {
      method: 'POST',
      body: JSON.stringify(query),
      headers,
    });
    const table = tableFromIPC(await reply.arrayBuffer());
    expect(table.schema.metadata.get('next')).toBe('3');
    expect([...table.getChild('metrics.a, b')]).toEqual([2, null]);
    expect(table.getChild('metrics').get(1).toJSON()).toEqual({ correct: 1, format: 1 });
  });

  test('a bad question is refused with its place and its cure', async () => {
    const { store } = await storeWith(cutOff);
    const refusals: [path: string, query: object, ...mentions: string[]][] = [
      ['/trajectories', { where: { role: 'tool' } }, '{"any":{"role"'],
      ['/trajectories', { where: { rewrad: 1 } }, 'did you mean "reward"'],
      ['/trajectories', { where: { any: { text: { matches: '(a' } } } }, 'where.any.text.matches', 'missing closing )'],
      ['/trajectories', { where: { any: { text: { matches: '(a{900}){900}' } } } }, 'where.any.text.matches'],
      ['/trajectories', { where: { any: { text: 'a' } } }, 'takes only contains and matches'],
      ['/trajectories', { where: { reward: { matches: '1' } } }, 'works on text only'],
      ['/trajectories', { columns: 'content' }, 'list records with the same where'],
      ['/trajectories', { order: 'dataset' }, 'no number column'],
      ['/stats', { by: 'dataset', from: -1 }, 'from: is no place in this list'],
      ['/records', { filters: { num_records: 1 } }, 'under where'],
      ['/stats', { by: 'group,step' }, 'alone'],
      ['/groups', { size: 2, shard: '0/2' }, 'needs a limit'],
      ['/groups', { size: 2, limit: 2, shard: '2/2' }, 'RANK/WORLD'],
    ];
    for (const [path, query, ...mentions] of refusals)
      expectRefusal(await store.send('GET', path, { query }), 'INVALID_REQUEST', ...mentions);
    expectRefusal(
      await store.send('POST', '/query/stats', { json: { wehre: {} } }),
      'INVALID_REQUEST',
      'Unknown parameter "wehre"',
    );
  });

  test('two ids with one hash stay two rollouts and two groups', async () => {
    const ids = ['r7twnr', 'rcejdc'];
    expect(hashText(ids[0])).toBe(hashText(ids[1]));
    const store = await ModelledStore.start({ blockRollouts: 1 });
    for (const round of range(2))
      await store.add(
        ids.map((id, nth) => ({
          id: `${id}-${round}`,
          rollout_id: id,
          group_id: id,
          step: 1,
          reward: round + 2 * nth,
        })),
      );
    for (const _ of range(2)) {
      expect([
        await store.checkRollouts({}),
        await store.checkGroups({ size: 1 }),
        await store.checkGroups({ size: 2 }),
      ]).toEqual([2, 2, 0]);
      for (const by of ['step', 'group']) await store.checkStats({ by });
      await store.api.cleanup();
    }
  });
});
