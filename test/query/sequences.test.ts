import fc from 'fast-check';
import { expect, test } from 'vitest';
import { conversationsOf } from '../../lib/record/conversations.ts';
import { BOUNDS } from '../../lib/store/state/runtime.ts';
import { startInstance } from '../faults/instance.ts';
import { folderBackend } from '../support/backends.ts';
import { serveStore } from '../support/serve.ts';
import { countSequences } from './model.ts';

const newStore = () => serveStore(folderBackend.newEnv({ ROLLOUT_GC_GRACE_SECS: '0' }));
const call = (id, input_tokens, output_tokens, more = {}) => ({
  id,
  rollout_id: 'r',
  input_tokens,
  output_tokens,
  ...more,
});
const counts = async (store, query = {}) =>
  Object.fromEntries((await store.read('trajectories', query)).map((row) => [row.rollout_id, row.num_sequences]));

test('num_sequences is the same however the records of the three layouts arrive and are sealed', async () => {
  const tokens = fc.array(fc.nat(1), { minLength: 1, maxLength: 3 });
  const turn = fc.record({ layout: fc.nat(4), earlier: fc.nat(), input: tokens, output: tokens, seal: fc.nat(3) });
  const shapes = fc.sample(fc.tuple(fc.array(turn, { minLength: 1, maxLength: 9 }), fc.boolean()), {
    numRuns: 400,
    seed: 1,
  });
  const [seals, expected] = [[[], [], [], []], {}];
  shapes.forEach(([turns, isInOrder], nth) => {
    const [records, seen] = [[], []];
    turns.forEach(({ layout, earlier, input, output, seal }, at) => {
      const parent = at > 0 ? earlier % at : undefined;
      const more = { rollout_id: `r${nth}`, sequence_order: at };
      const whole = layout < 2 ? [...(seen[parent] ?? []), ...input] : input;
      const parent_id = layout === 2 && at > 0 ? `${nth}-${parent}` : undefined;
      records.push(call(`${nth}-${at}`, layout === 3 ? [] : whole, layout === 4 ? [] : output, { ...more, parent_id }));
      seen.push([
        ...(parent_id ? seen[parent] : layout > 2 ? (seen.at(-1) ?? []) : []),
        ...records[at].input_tokens,
        ...records[at].output_tokens,
      ]);
      seals[isInOrder ? Math.floor((4 * at) / turns.length) : seal].push(records[at]);
    });
    expected[`r${nth}`] = countSequences(records);
  });
  expect(new Set(Object.values(expected)).size).toBeGreaterThan(3);
  const store = await newStore();
  for (const [nth, records] of seals.entries()) {
    await store.add(records, { flush: true });
    if (nth === 1) await store.require(200, 'POST', '/cleanup');
  }
  expect(await counts(store)).toEqual(expected);
  await store.require(200, 'POST', '/cleanup');
  expect(await counts(store)).toEqual(expected);
});

test('a seal that takes a rollout in several slices counts on from a first message that came alone', async () => {
  const { api } = await startInstance(folderBackend.newEnv(), { bounds: { ...BOUNDS, sliceBytes: 1 } });
  const store = await api.createStore();
  await store.add([{ id: 'u', rollout_id: 'r', role: 'user', content: 'Go' }]);
  for (const id of ['a', 'b', 'c']) await store.add([call(id, [1], [2], { parent_id: 'u' })]);
  await store.flush();
  expect(await counts(store)).toEqual({ r: 3 });
});

test('a curve shows when a context starts to break, and where picks those rollouts', async () => {
  const store = await newStore();
  const episode = (rollout_id, step, second) => [
    call(`${rollout_id}1`, [1, 2], [3], { rollout_id, step }),
    call(`${rollout_id}2`, second, [5], { rollout_id, reward: 1 }),
    call(`${rollout_id}3`, [7], [7], { rollout_id, role: 'grader' }),
  ];
  const text = { id: 't', rollout_id: 't', step: 2, content: 'no tokens', reward: 0 };
  await store.add([...episode('a', 0, [1, 2, 3, 4]), ...episode('b', 1, [1, 2, 4]), text], { flush: true });
  expect((await store.read('stats')).map((row) => row.sequences_mean)).toEqual([1, 2, null]);
  expect((await store.read('stats', { by: 'num_sequences' })).map(({ key }) => key)).toEqual([1, 2, null]);
  expect(await counts(store, { where: { num_sequences: { gt: 1 } } })).toEqual({ b: 2 });
  expect(await counts(store, { as_of: 4 })).toEqual({ a: 1, b: 1 });
});

test('a rollout that takes the id of a rewound one counts from nothing', async () => {
  const store = await newStore();
  await store.add([call('a', [1], [2], { step: 1 }), call('b', [3], [4])], { flush: true });
  await store.require(200, 'POST', '/rewind', { json: { step: 0 } });
  await store.add([call('a', [5], [6], { step: 1 })], { flush: true });
  expect(await counts(store)).toEqual({ r: 1 });
});

test('parents that are missing or in a circle hold up no seal', async () => {
  const store = await newStore();
  await store.add([call('a', [1], [2], { parent_id: 'b' }), call('b', [3], [4], { parent_id: 'a' })], { flush: true });
  await store.add([call('c', [1], [2], { parent_id: 'nobody' })], { flush: true });
  expect(await counts(store)).toEqual({ r: 2 });
});

const said = (id, role, more = {}) => ({ id, role, content: id, ...more });
const link = (relation, target_id) => ({ relationships: [{ relation, target_id }] });

test.each([
  ['with no links are one', [said('u', 'user'), said('a', 'assistant'), said('g', 'grader')], ['u a']],
  [
    'branch at a parent, and open anew where a message says so',
    [
      said('u', 'user'),
      said('a', 'assistant', { parent_id: 'u' }),
      said('b', 'assistant', { parent_id: 'u' }),
      said('s', 'system', link('opens', 'r')),
      said('t', 'tool', { parent_id: 'a' }),
      said('c', 'assistant', { parent_id: 's' }),
    ],
    ['u a t', 'u b', 's c'],
  ],
  [
    'go on where only the tokens broke',
    [
      said('u', 'user'),
      said('a', 'assistant'),
      said('t', 'tool', { parent_id: 'a' }),
      said('b', 'assistant', { parent_id: 'u', ...link('follows', 't') }),
    ],
    ['u a t b'],
  ],
  [
    'take unlinked messages along to the next reply',
    [
      said('a', 'assistant'),
      said('t', 'tool'),
      said('b', 'assistant', { parent_id: 'a' }),
      said('v', 'tool'),
      said('c', 'assistant', { parent_id: 'a' }),
    ],
    ['a t b', 'a v c'],
  ],
  [
    'do not branch at an annotation',
    [said('u', 'user'), said('a', 'assistant'), { id: 'n', role: 'assistant', parent_id: 'u' }],
    ['u a'],
  ],
])('conversations %s', (_, records, expected) => {
  expect(conversationsOf(records).all.map((path) => path.map(({ id }) => id).join(' '))).toEqual(expected);
});
