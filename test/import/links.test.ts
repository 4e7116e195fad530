import fc from 'fast-check';
import { expect, test } from 'vitest';
import { conversationsOf } from '../../lib/record/conversations.ts';
import { type End, type Traced, traceSequences } from '../../lib/record/sequences.ts';
import { SEED } from '../support/arbitrary-records.ts';
import { jsonl, read } from './read.ts';

type Call = readonly [prompt: number[] | undefined, reply: number[] | undefined];

const user = (content: string) => ({ role: 'user', content });
const reply = (content: string) => ({ role: 'assistant', content });

/** A question, and then a reply and a result for each call. */
const WHOLE_PROMPTS = {
  verifiers: (calls: readonly Call[]) => ({
    example_id: 0,
    prompt: 'q',
    completion: calls.flatMap(() => [reply('a'), user('r')]),
    trajectory: calls.map(([prompt_ids, completion_ids]) => ({ tokens: { prompt_ids, completion_ids } })),
  }),
  'nemo-gym': (calls: readonly Call[]) => ({
    responses_create_params: { input: 'q' },
    response: {
      output: calls.flatMap(([prompt_token_ids, generation_token_ids]) => [
        { ...reply('a'), prompt_token_ids, generation_token_ids },
        user('r'),
      ]),
    },
  }),
  atif: (calls: readonly Call[]) => ({
    schema_version: 'ATIF-v1.6',
    steps: [
      { source: 'user', message: 'q' },
      ...calls.map(([prompt_token_ids, completion_token_ids]) => ({
        source: 'agent',
        message: 'a',
        metrics: { prompt_token_ids, completion_token_ids },
        observation: { results: [{ content: 'r' }] },
      })),
    ],
  }),
};

const recordsOf = async (row: object) => (await read(jsonl(row))).records;

const tokensTo = (end?: End<Traced>): number[] =>
  end
    ? [
        ...tokensTo(end.before),
        ...[end.record.input_tokens, end.record.output_tokens].flatMap((ids) => Array.from(ids ?? [])),
      ]
    : [];

const sequences = (records: Traced[]) => traceSequences(records).tips.map(tokensTo);

const texts = (records: { id: string; content?: string }[]) =>
  conversationsOf(records).all.map((said) => said.map(({ content }) => content ?? 'image').join(' '));

test('a whole prompt keeps only its new tokens, and a reply whose context broke says what it follows', async () => {
  const calls: Call[] = [
    [[1], [2]],
    [[1, 2, 3], [4]],
    [[1, 2, 5], [6]],
    [[7], [8]],
  ];
  const records = await recordsOf(WHOLE_PROMPTS.verifiers(calls));
  const follows = (at: number) => [{ relation: 'follows', target_id: records[at].id }];
  const replies = records.filter(({ role }) => role === 'assistant');
  expect(replies.map(({ input_tokens, parent_id, relationships }) => [input_tokens, parent_id, relationships])).toEqual(
    [
      [[1], records[0].id, undefined],
      [[3], records[2].id, undefined],
      [[5], records[1].id, follows(4)],
      [[7], undefined, follows(6)],
    ],
  );
});

test.each(Object.entries(WHOLE_PROMPTS))(
  "%s: each reply's sequence is its call's prompt and reply",
  async (_, rowOf) => {
    const tokens = (minLength: number) => fc.array(fc.nat(2), { minLength, maxLength: 3 });
    const moves = fc.array(fc.tuple(fc.nat(), fc.nat(2), tokens(0), tokens(1)), { minLength: 2, maxLength: 8 });
    const property = fc.asyncProperty(moves, async (all) => {
      const calls: [number[], number[]][] = [];
      for (const [earlier, cut, added, sampled] of all) {
        const context = calls[earlier % (calls.length + 1)]?.flat() ?? [9];
        calls.push([[...context.slice(0, Math.max(1, context.length - cut)), ...added], sampled]);
      }
      const records = await recordsOf(rowOf(calls));
      expect(traceSequences(records).ends.map(tokensTo)).toEqual(calls.map((call) => call.flat()));
      expect(texts(records)).toEqual([`q${' a r'.repeat(calls.length)}`]);
    });
    await fc.assert(property, { seed: SEED, numRuns: 50 });
  },
);

test('no token is dropped for a prefix that only has the same hash', async () => {
  const hashOf = (output_tokens: number[]) => traceSequences([{ id: '', output_tokens }]).tips[0]?.hash as number;
  const twin = [2, hashOf([1]) ^ hashOf([2]) ^ 5];
  expect(hashOf(twin)).toBe(hashOf([1, 5]));
  const calls: Call[] = [
    [[1], [5]],
    [[...twin, 3], [4]],
  ];
  expect((await recordsOf(WHOLE_PROMPTS.atif(calls)))[3].input_tokens).toEqual([...twin, 3]);
});

test('a prompt that got no reply is in no sequence, and is kept', async () => {
  const calls: Call[] = [
    [[1], [2]],
    [[1, 2, 3], undefined],
  ];
  const records = await recordsOf(WHOLE_PROMPTS.atif(calls));
  expect([sequences(records), records[3].metadata]).toEqual([[[1, 2]], { prompt_token_ids: [1, 2, 3] }]);
});

test('a conversation with one call has no links, and bad tokens are refused by their place', async () => {
  const records = await recordsOf(WHOLE_PROMPTS.atif([[[1], [2]]]));
  expect(records.map(({ parent_id }) => parent_id)).toEqual([undefined, undefined, undefined]);
  const calls: Call[] = [
    [[1], [2]],
    [[1, 2, 3], [4]],
    [[1, 2.5, 3], [4]],
  ];
  expect((await read(jsonl(WHOLE_PROMPTS.atif(calls)))).problems).toEqual([
    expect.stringContaining('messages[5].input_tokens'),
  ]);
});

test("a grader's message is nobody's parent", async () => {
  const calls: Call[] = [
    [[1], [2]],
    [[1, 2, 3], [4]],
  ];
  const completion = [reply('a'), { role: 'grader', content: 'fine' }, reply('b')];
  const records = await recordsOf({ ...WHOLE_PROMPTS.verifiers(calls), completion });
  expect([texts(records), records[3].parent_id]).toEqual([['q a b'], records[1].id]);
});

const said = (parent: number | null, message: object, ...token_ids: number[]) => ({ parent, message, token_ids });
const sampled = (parent: number, content: string, scaffold: number, token: number) => ({
  ...said(parent, reply(content), scaffold, token),
  sampled: true,
  mask: [false, true],
});

test("prime-rl: a trace's tree is kept, with its further contexts and its images", async () => {
  const image = { type: 'image_url', image_url: { url: 'data:image/png;base64,AAAA' } };
  const nodes = [
    said(null, { role: 'user', content: [{ type: 'text', text: 'q' }, image] }, 1),
    sampled(0, 'a', 2, 3),
    said(0, reply('restated'), 4),
    said(2, user('r'), 5),
    sampled(3, 'b', 6, 7),
    said(null, user('sub'), 8),
    sampled(5, 'c', 9, 10),
    sampled(5, 'd', 9, 11),
    said(null, user('unanswered'), 12),
  ];
  const records = await recordsOf({ nodes, rewards: { goal: 1 }, tools: [{ name: 'look' }] });
  expect(sequences(records)).toEqual([
    [1, 2, 3],
    [1, 4, 5, 6, 7],
    [8, 9, 10],
    [8, 9, 11],
  ]);
  expect(texts(records)).toEqual(['q image a', 'q image restated r b', 'sub c', 'sub d', 'unanswered']);
  const having = (has: (record: (typeof records)[0]) => unknown) => records.filter(has).map(({ content }) => content);
  expect(having(({ include_in_training }) => include_in_training === false)).toEqual(['restated']);
  expect(having(({ metadata }) => metadata?.tools)).toEqual(['q', 'sub', 'unanswered']);
});

test.each([1, 2, -1, 0.5, '0'])('prime-rl: the parent %j of the second node is refused', async (parent) => {
  const nodes = [said(null, user('q')), { parent, message: reply('a') }, said(1, user('r'))];
  expect((await read(jsonl({ nodes, rewards: {} }))).problems).toEqual([
    expect.stringContaining('nodes[1].parent: expected the index of an earlier node'),
  ]);
});

test('prime-rl: a long opening is not copied to any number of branches', async () => {
  const opening = { ...said(null, user('sub')), token_ids: new Array(100_000).fill(1) };
  const nodes = [said(null, user('q')), opening, ...new Array(400).fill(sampled(1, 'a', 2, 3))];
  expect((await read(jsonl({ nodes, rewards: {} }))).problems).toEqual([expect.stringContaining('repeat too many')]);
});

test('NeMo-RL: the turns of a row are one sequence', async () => {
  const row = { content: [['q', 'a', 'r', 'b', 'end']], rewards: [1], token_ids: [[1, 2, 3, 4, 5]] };
  expect(sequences(await recordsOf({ ...row, token_loss_mask: [[0, 1, 0, 1, 0]] }))).toEqual([[1, 2, 3, 4, 5]]);
});

test('ART: each further history is a conversation, with its own tools', async () => {
  const additional_histories = [{ messages_and_choices: [user('sub'), reply('b')], tools: [{ name: 'look' }] }];
  const trajectory = { reward: 1, messages_and_choices: [user('q'), reply('a')], additional_histories };
  const records = await recordsOf({ trajectories: [trajectory] });
  expect([texts(records), records[2].metadata.tools]).toMatchObject([
    ['q a', 'sub b'],
    [{ function: { name: 'look' } }],
  ]);
});
