import { describe, expect, test } from 'vitest';
import { zip } from './pack.ts';
import { jsonl, read, readFiles } from './read.ts';

const user = (content: unknown) => ({ role: 'user', content });
const reply = (content: unknown, more = {}) => ({ role: 'assistant', content, ...more });
const json = (value: unknown) => JSON.stringify(value, null, 1);
const says = (text: string) => expect.arrayContaining([expect.stringContaining(text)]);
const weights = (given: Record<string, number>) => ({ rewardWeights: new Map(Object.entries(given)) });

/** A step of TRL's, whose reward is right + 0.25 × short. Each group is a prompt and the parts of its members. */
function trlStep(step: number, ...groups: [string, ...[right: number, short: number][]][]) {
  const rows = groups.flatMap(([prompt, ...members]) => {
    const totals = members.map(([right, short]) => right + 0.25 * short);
    const mean = totals.reduce((a, b) => a + b) / totals.length;
    const deviation = Math.sqrt(totals.reduce((sum, total) => sum + (total - mean) ** 2, 0) / (totals.length - 1));
    return members.map(([right, short], at) => {
      const advantage = ((totals[at] as number) - mean) / (deviation + 1e-4);
      return { step, prompt, completion: `try ${at}`, right, short, advantage };
    });
  });
  return jsonl(...rows);
}

describe('a guess does not pass for a fact', () => {
  const MIXED = trlStep(2, ['a', [1, 0], [0, 1], [0, 0]], ['b', [1, 1], [1, 0], [0, 0.5]]);

  test('a sum that the advantages disprove is refused at every step, with the weights that fit', async () => {
    const onlyShortVaries = trlStep(1, ['a', [0, 1], [0, 0], [0, 0.5]]);
    const { lines, problems } = await readFiles({
      'log_1.jsonl': onlyShortVaries,
      'log_2.jsonl': MIXED,
    });
    expect(lines).toEqual([]);
    expect(problems[1]).toMatch(/advantages disagree .* --reward-weights .* fit right=1,short=0.25/);
  });

  test('the right weights give the total without a word, and wrong ones with one', async () => {
    const right = await read(MIXED, weights({ right: 1, short: 0.25 }));
    expect(right).toMatchObject({ rewards: [1, 0.25, 0, 1.25, 1, 0.125], notes: [] });
    expect(right.records[1].metrics).toEqual({ right: 1, short: 0 });
    expect((await read(MIXED, weights({ right: 1, short: 0.5 }))).notes).toEqual(says('advantages disagree'));
    expect((await read(MIXED, weights({ rihgt: 1 }))).problems).toEqual(says('--reward-weights: no column "rihgt"'));
  });

  test('a column that only differs between groups is named, and refused once enough groups show it', async () => {
    const step = (nth: number) => trlStep(nth, ['a', [1, 3], [0, 3]], ['b', [1, 5], [0, 5]]);
    expect(await read(step(1))).toMatchObject({ problems: [], notes: says('short differs between groups') });
    const run = [1, 2, 3, 4].map(step).join('');
    expect(await read(run)).toMatchObject({ lines: [], problems: says('short differs between groups') });
    expect((await read(run, { rewardColumns: ['right'] })).summary).toMatchObject([{ reward_mean: 0.5 }]);
  });

  test('with no advantage to check a sum against, a score is the reward', async () => {
    expect((await read(jsonl({ step: 1, prompt: 'a', completion: 'b', score: 1, length: 90 }))).rewards).toEqual([1]);
  });

  test('neighbouring groups with one prompt stay apart, and one group is not cut in two', async () => {
    const groupsOf = async (text: string) => (await read(text, weights({ right: 1 }))).summary[0]?.groups;
    expect(await groupsOf(trlStep(1, ['see', [1, 0], [0, 0]], ['see', [1, 0], [0, 0]]))).toBe(2);
    expect(await groupsOf(trlStep(1, ['see', [1, 0], [0, 0], [1, 0], [0, 0]]))).toBe(1);
  });

  test('a logged total is not added to its parts, and a sample that no function scored has NaN', async () => {
    expect((await read(jsonl({ step: 1, prompt: 'a', completion: 'b', x: 1, y: 1, reward: 1.5 }))).rewards).toEqual([
      1.5,
    ]);
    expect((await read('{"step":1,"prompt":"a","completion":"b","x":NaN}')).rewards).toEqual([Number.NaN]);
  });

  test('a reward part that is text is read as its number, or is an error', async () => {
    const row = (x: unknown) => ({ step: 1, prompt: 'a', completion: 'b', x });
    expect((await read(jsonl(row('1.0'), row('0.5')))).rewards).toEqual([1, 0.5]);
    expect((await read(jsonl(row(1), row('n/a')))).problems).toEqual(says('x: expected a number'));
    expect((await read(jsonl({ task_name: 't', verifier_result: { rewards: { reward: '1' } } }))).rewards).toEqual([1]);
  });

  test('verl: the turns of a session are one rollout, in their order', async () => {
    const turn = (uid: string, score: number) => ({ input: 'go', output: uid, score, step: 1, uid });
    const { summary, records } = await read(
      jsonl(turn('q_0_1', 1), turn('q_1_0', 0), { ...turn('q_0_0', 1), input: null }),
    );
    expect(summary).toMatchObject([{ rollouts: 2, groups: 1, reward_mean: 0.5 }]);
    expect(records.map(({ sequence_order }) => sequence_order)).toEqual([2, 3, 0, 1, 0]);
  });

  test.each([
    ['verl', (gts: number) => ({ input: 'see', output: 'x', score: 1, gts })],
    ['verl', (problem_id: number) => ({ input: 'see', output: 'x', score: 1, problem_id })],
    ['verl', (index: number) => ({ input: 'see', output: 'x', score: 1, extra_info: { index } })],
    ['trl', (ground_truth: number) => ({ step: 1, prompt: 'see', completion: 'x', reward: 1, ground_truth })],
    [
      'nemo-rl',
      (n: number) => ({ content: [['see', 'x']], rewards: [1], token_ids: [[n, 9]], token_loss_mask: [[0, 1]] }),
    ],
    [
      'prime-rl',
      (step: number) => ({
        ok: true,
        group: { id: 0 },
        run: { step },
        traces: [{ nodes: [{ message: user('see') }] }],
      }),
    ],
    ['verifiers', (id: number) => ({ id, prompt: 'see', completion: 'x', reward: 1, info: {} })],
    ['verifiers', (id: number) => ({ id, prompt: 'see', completion: 'x', reward: 1, task: 'default' })],
    ['skyrl', (n: number) => ({ input_prompt: 'see', output_response: 'x', score: 1, env_extras: { n } })],
    ['chat', (group_id: number) => ({ messages: [user('see')], reward: 1, group_id })],
  ])('%s: equal prompts are different problems where the file says so', async (format, row) => {
    expect((await read(jsonl(row(1), row(2), row(1), row(2)))).summary).toMatchObject([
      { format, rollouts: 4, groups: 2 },
    ]);
  });

  test('verl: an answer that was read from the output splits no group, and the last turn gives the reward', async () => {
    const row = (answer: string) => ({ input: 'a', output: answer, score: 1, gts: '4', answer });
    expect((await read(jsonl(row('4'), row('5')))).summary).toMatchObject([{ groups: 1 }]);
    const turn = (uid: string, score: number) => ({ input: 'a', output: 'b', score, uid });
    expect((await read(jsonl(turn('p_0_1', 1), turn('p_0_0', 0)))).summary).toMatchObject([{ reward_mean: 1 }]);
  });

  test('--group-by settles what the file leaves open', async () => {
    const named = jsonl(...[0, 0, 1, 1].map((n) => ({ input: 'a', output: 'b', score: n, uid: `sums_train_${n}` })));
    expect((await read(named)).notes).toEqual(says('--group-by uid'));
    expect(await read(named, { groupBy: 'uid' })).toMatchObject({ summary: [{ rollouts: 4, groups: 2 }], notes: [] });
    const nested = jsonl(...[0, 0, 1].map((n) => ({ messages: [user('a')], reward: 1, about: { n } })));
    expect(await read(nested, { groupBy: 'about.n' })).toMatchObject({ summary: [{ groups: 2 }], notes: [] });
    expect(await read(nested, { groupBy: 'n' })).toMatchObject({ lines: [], problems: says('--group-by: no "n"') });
  });

  test("Inspect: a sample that lacks the first scorer's value is not given another's", async () => {
    const sample = (id: number, scores: object) => ({ id, epoch: 1, messages: [user('a')], scores });
    const samples = [
      sample(1, { style: { value: 9 }, tests: { value: { passed: 1 } } }),
      sample(2, { style: { value: 9 } }),
    ];
    expect((await read(json({ eval: { scorers: [{ name: 'tests' }, { name: 'style' }] }, samples }))).rewards).toEqual([
      1,
    ]);
  });

  test('a group of twice the usual size is pointed out', async () => {
    const rows = [...'aabbcccc'].map((input) => ({ input, output: 'x', score: 1 }));
    expect((await read(jsonl(...rows))).notes).toEqual(says('Most such groups have 2, and some 4'));
  });

  test('NeMo Gym: a task with different inputs is one group, until a second environment starts', async () => {
    const row = (input: string, _ng_rollout_index: number) => ({
      responses_create_params: { input },
      response: { output: [] },
      _ng_task_index: 0,
      _ng_rollout_index,
    });
    expect((await read(jsonl(row('ace', 0), row('ten', 1), row('maze', 0)))).summary).toMatchObject([{ groups: 2 }]);
    const shards = await readFiles({ 'a.jsonl': jsonl(row('ace', 0)), 'b.jsonl': jsonl(row('ten', 1)) });
    expect(shards.notes).toEqual(says('If they are one task, give --dataset'));
  });

  test('a reward that is missing, or under another name, is pointed out', async () => {
    const some = await read(jsonl({ input: 'a', output: 'b', score: 1 }, { input: 'a', output: 'c', step: 1 }));
    expect(some.notes).toEqual(says('in 1 of 2 verl rollouts'));
    const named = jsonl({ messages: [user('a')], judge_score: 0.5 });
    expect((await read(named)).notes).toEqual(says('--reward-columns, from judge_score'));
    expect((await read(named, { rewardColumns: ['judge_score'] })).rewards).toEqual([0.5]);
  });
});

describe('a foreign format is not taken for a known one', () => {
  test.each([
    [{ prompt: 'a', completion: 'b', reward: 1, round: 3 }, 'nearly verifiers, but lacks example_id'],
    [{ instruction: 'Sum.', input: '1 1', output: '2', score: 5 }, 'no known format'],
    [{ task_id: 1, prompt: 'a', completion: 'b', reward: 1, head_version: 1 }, 'tail_version: missing'],
    [{ task_id: 1, trial: 0, traj: [user('a')] }, 'nearly tau-bench, but lacks reward'],
    [{ responses_create_params: { input: 'a' } }, 'nearly nemo-gym, but lacks response'],
    [{ step: [1, 1], prompt: ['a'], completion: ['b', 'c'] }, 'prompt: has 1 values, and step has 2'],
  ])('%j', async (row, problem) => {
    expect(await read(jsonl(row))).toMatchObject({ lines: [], problems: says(problem) });
  });

  test('in a folder, what seems to hold rollouts is an error, and only the rest is skipped', async () => {
    const { problems, skipped } = await readFiles({
      'a.jsonl': jsonl({ query: 'a', resp: 'b' }),
      'b.json': json({ run: { episodes: [{ log: [user('a'), reply('b')] }] } }),
      'c.csv': 'step,prompt,response\n1,a,b\n',
      'd.log': jsonl({ input: 'a', output: 'b' }),
      'e.jsonl': jsonl({ doc: { question: 'a' }, resps: [['b']] }),
      'f.jsonl': jsonl({ task_id: 1, completion: 'b', passed: true }),
      'g.jsonl': jsonl({ instance_id: 'a', model_patch: 'diff' }),
      'h.jsonl': jsonl({ sequences: [1, 2], reward: 1 }),
      'rollouts/3.pt': 'binary',
      'logging.jsonl': jsonl({ reward: 0.5, elapsed_time: '1m 5s' }),
      'tasks.jsonl': jsonl({ responses_create_params: { input: [user('a')] }, expected_answer: '1' }),
      'aggregated_results.jsonl': jsonl({ 'eval/all/avg_score': 0.5 }),
      'config.json': json({ model: 'm', system_prompt: 'Be brief.', max_steps: 3 }),
      'job.json': json({ input: 'data/in.jsonl', output: 'out/', avg_reward: 1, note: 'first try' }),
      'prompts.jsonl': jsonl({ question: [user('a')], answer: '1' }),
      'vocab.json': json({ from: 1, value: 2, input: 3, output: 4, reward: 5 }),
      'metrics.jsonl': jsonl({ step: 1, reward: 0.5 }),
      'rollouts/model.pt': 'binary',
    });
    expect(problems.map((problem) => problem.split(':')[0]).sort()).toEqual([
      'a.jsonl',
      'b.json',
      'c.csv',
      'd.log',
      'e.jsonl',
      'f.jsonl',
      'g.jsonl',
      'h.jsonl',
      'rollouts/3.pt',
    ]);
    expect(skipped).toHaveLength(9);
  });
});

describe('what the path says is kept', () => {
  const row = jsonl({ input: 'a', output: 'b', score: 1 });

  test('the step, and training or validation, even for equal rows', async () => {
    const { records } = await readFiles({
      'rollouts/x/7.jsonl': row,
      'rollouts/x/8.jsonl': row,
      'val_dumps/x/7.jsonl': row,
    });
    expect(records.flatMap(({ reward, dataset, step }) => (reward ? `${dataset} ${step}` : []))).toEqual([
      'train 7',
      'train 8',
      'validation 7',
    ]);
    const chat = await readFiles({
      'global_step_20/eval/out.jsonl': jsonl({ messages: [user('a')], dataset: 'maze' }),
    });
    expect(chat.records).toMatchObject([{ step: 20, dataset: 'maze/validation' }]);
  });

  test('two folders with the same step are not mixed unless --dataset says so', async () => {
    const files = { 'one/7.jsonl': row, 'two/0.jsonl': row, 'two/7.jsonl': row.replace('"b"', '"c"') };
    expect(await readFiles(files)).toMatchObject({ rewards: [], problems: says('its own --dataset') });
    expect(await readFiles(files, { dataset: 'd' })).toMatchObject({ rewards: [1, 1, 1], problems: [] });
    const copied = await readFiles({ 'one/7.jsonl': row, 'two/7.jsonl': row });
    expect(copied).toMatchObject({ rewards: [1], problems: [], notes: says('repeat rows of others') });
  });

  test.each([
    ['grpo_steps200/out.jsonl', {}],
    ['max_step_500/out.jsonl', {}],
    ['checkpoint-100/out.jsonl', { step: 100 }],
    ['global_steps_3/test_rollouts/out.jsonl', { step: 3, dataset: 'validation' }],
    ['bug-12/bug-12.traj.json', { problem_id: 'bug-12' }],
  ])('%s says %j', async (name, said) => {
    const [record] = (await readFiles({ [name]: jsonl({ messages: [user('a')] }) })).records;
    expect(record).toMatchObject(said);
    expect(record.step).toBe(Object(said).step);
  });

  const atif = (steps: object[], more = {}) =>
    json({ schema_version: 'ATIF-v1.7', agent: { name: 'a' }, steps, ...more });
  const ask = { source: 'user', message: 'Dig.' };
  const act = (message: string, more = {}) => ({
    source: 'agent',
    message,
    metrics: { completion_tokens: 5 },
    ...more,
  });

  test.each([[''], ['run.json'], ['more.json']])('an ATIF run goes on in its next file, read from %j', async (name) => {
    const copy = { is_copied_context: true };
    const files = {
      'run.json': atif([ask, act('one')], { continued_trajectory_ref: 'more.json' }),
      'more.json': atif([{ ...ask, ...copy }, act('one', copy), act('two')]),
    };
    const { records } = await readFiles(files, {}, [name]);
    expect(records.map(({ content, num_output_tokens }) => [content, num_output_tokens])).toEqual([
      ['Dig.', undefined],
      ['one', 5],
      ['two', 5],
    ]);
  });

  test('Harbor: a trial has the reward beside its transcript, and counts even without one', async () => {
    const result = (trial_name: string, more: object) => json({ task_name: 'dig', trial_name, ...more });
    const files = {
      'result.json': json({ n_total_trials: 4 }),
      'dig__a/result.json': result('dig__a', { verifier_result: { rewards: { reward: 1, tidy: 0.5 } } }),
      'dig__a/agent/trajectory.json': atif([ask, act('done')]),
      'dig__a/agent/episode-0/debug.json': json({ messages: [user('Dig.')] }),
      'dig__b/agent/trajectory.json': atif([ask, act('done')]),
      'dig__b/verifier/reward.txt': '0.5\n',
      'dig__c/result.json': result('dig__c', { verifier_result: { rewards: { passed: 0 } } }),
      'dig__d/result.json': result('dig__d', { exception_info: { exception_type: 'Timeout' } }),
    };
    const { summary, rewards, problems } = await readFiles(files);
    expect([rewards, problems]).toEqual([[1, 0.5, 0, Number.NaN], []]);
    expect(summary).toMatchObject([{ format: 'harbor', rollouts: 4, groups: 1 }]);
    expect((await read(zip(files))).rewards).toEqual(rewards);
  });
});

describe('what the store has a field for goes there', () => {
  test("Anthropic's system prompt, reasoning, calls, results and tools", async () => {
    const thought = [
      { type: 'thinking', thinking: 'Hm.' },
      { type: 'tool_use', id: 'u', name: 'dig', input: { x: 1 } },
    ];
    const messages = [
      reply(thought, { usage: { output_tokens: 9 } }),
      user([
        { type: 'tool_result', tool_use_id: 'u', content: 'ore' },
        { type: 'text', text: 'Go on.' },
      ]),
    ];
    const { records } = await read(
      jsonl({ system: 'Mine.', tools: [{ name: 'dig', input_schema: { type: 'object' } }], messages }),
    );
    expect(records).toMatchObject([
      {
        role: 'system',
        content: 'Mine.',
        metadata: { tools: [{ function: { name: 'dig', parameters: { type: 'object' } } }] },
      },
      {
        rationale: 'Hm.',
        num_output_tokens: 9,
        metadata: { tool_calls: [{ id: 'u', function: { arguments: '{"x":1}' } }] },
      },
      { role: 'tool', content: 'ore', metadata: { tool_call_id: 'u', name: 'dig' } },
      { role: 'user', content: 'Go on.' },
    ]);
  });

  test("verifiers' tools, counts and reward parts", async () => {
    const row = {
      example_id: 1,
      prompt: 'a',
      completion: 'b',
      info: { oai_tools: [{ name: 'f' }] },
      token_usage: { output_tokens: 4 },
      metrics: { tidy: 1 },
      exact: 0,
    };
    const { records } = await read(jsonl(row));
    expect(records).toMatchObject([{ metadata: { tools: [{ function: { name: 'f' } }] } }, { num_output_tokens: 4 }]);
    expect(records[1].metrics).toEqual({ tidy: 1, exact: 0 });
  });

  test('NeMo Gym: transitions count once, and a reward needs no message', async () => {
    const [first, second] = [
      [user('Go.'), reply('up')],
      [user('wall'), reply('up')],
    ];
    const row = (output: unknown[]) => ({
      responses_create_params: { input: [] },
      response: { output, usage: { output_tokens: 3 } },
      reward: 1,
    });
    const { records } = await read(jsonl(row([first, [...first, ...second]]), row([])));
    expect(records.map(({ content }) => content)).toEqual(['Go.', 'up', 'wall', 'up', undefined]);
    expect(records.slice(3)).toMatchObject([{ num_output_tokens: 3, reward: 1 }, { reward: 1 }]);
  });

  test('a bare list of messages is one conversation, and a file may have one a line', async () => {
    const messages = [user('a'), reply('b', { extra: { response: { usage: { completion_tokens: 2 } } } })];
    expect((await read(json(messages))).records).toMatchObject([{ content: 'a' }, { num_output_tokens: 2 }]);
    expect((await read(jsonl(messages, [user('c')], messages))).summary).toMatchObject([{ rollouts: 3 }]);
  });

  test('metrics beyond the limits stay in metadata, and cost no rollout', async () => {
    const { records, notes } = await read(jsonl({ messages: [user('a')], metrics: { ['x'.repeat(129)]: 1, ok: 2 } }));
    expect([records[0].metrics, notes]).toEqual([{ ok: 2 }, says('room for 256 metrics')]);
  });
});

describe('formats', () => {
  test('prime-rl: weighted rewards, tokens, failures, and an episode in both folders once', async () => {
    const nodes = [
      { message: user('a'), token_ids: [1], mask: [false] },
      {
        parent: 0,
        message: reply('b'),
        sampled: true,
        token_ids: [2, 3, 4, 5],
        mask: [false, true, false, true],
        logprobs: [-1, -2],
      },
    ];
    const episode = (id: string, type: string, more: object) => ({
      id,
      env: { id: 'maze' },
      group: { id: type },
      task: { data: { idx: 3 } },
      run: { work: { type, step: 6, policy: { start: 5 } } },
      ok: true,
      ...more,
    });
    const trace = {
      id: 't',
      nodes,
      rewards: { goal: { score: 1, weight: 0.5 }, tidy: { score: 1, weight: 0.25 }, none: null },
    };
    const good = episode('e', 'train', { traces: [trace] });
    const { records, summary } = await readFiles({
      'step_6/train/all/traces.jsonl': jsonl(
        good,
        episode('f', 'train', { ok: false, errors: [{ message: 'boom' }], traces: [] }),
      ),
      'step_6/train/effective/traces.jsonl': jsonl(good),
      'stream/0.jsonl': jsonl(episode('g', 'eval', { traces: [trace] })),
    });
    expect(records.slice(0, 3)).toMatchObject([
      { group_id: 'maze/6/train', problem_id: '3', step: 6, policy_version: '5', input_tokens: [1] },
      {
        input_tokens: [2],
        output_tokens: [3, 4, 5],
        output_logprobs: [-1, null, -2],
        num_output_tokens: 2,
        reward: 0.75,
        metrics: { goal: 1, tidy: 1 },
      },
      { reward: Number.NaN, include_in_training: false, exclude_reason: 'boom' },
    ]);
    expect(summary[0]?.datasets).toMatchObject([
      { dataset: 'maze', rollouts: 2, groups: 1 },
      { dataset: 'maze/validation', rollouts: 1 },
    ]);
  });

  test('NeMo-RL: turns and their tokens without padding, the filtered reward, and validation', async () => {
    const train = {
      content: [['q', 'a', 'hint', 'b']],
      rewards: [0],
      filtered_rewards: [1],
      input_lengths: [5],
      token_ids: [[1, 2, 3, 4, 5, 0]],
      token_loss_mask: [[0, 1, 0, 1, 1, 0]],
      generation_logprobs: [[0, -1, 0, -2, -3, 0]],
      advantages: [[2, 2, 2, 2, 2, 2]],
      sample_loss_mask: [0],
    };
    const { records } = await readFiles({
      'train_data_step4.jsonl': jsonl(train),
      'val_data_step4.jsonl': jsonl({ content: [[user('q'), reply('a')]], rewards: [0.5] }),
    });
    expect(records).toMatchObject([
      { role: 'user', step: 4, dataset: 'train' },
      { role: 'assistant', input_tokens: [1], output_tokens: [2], output_logprobs: [-1] },
      { role: 'user', content: 'hint' },
      { input_tokens: [3], output_tokens: [4, 5], reward: 1, advantage: 2, include_in_training: false },
      { dataset: 'validation', step: 4 },
      { reward: 0.5 },
    ]);
    expect((await read(jsonl(train))).notes).toEqual(says('--step'));
  });

  test('SkyRL: a score for each token is summed, and equal rows of two steps are both kept', async () => {
    const row = jsonl({
      input_prompt: 'a',
      output_response: 'b',
      score: [0.25, 0.5],
      stop_reason: 'length',
      data_source: 'maze',
    });
    const { records } = await readFiles({
      'global_step_2_evals/maze.jsonl': row,
      'global_step_4_evals/maze.jsonl': row,
    });
    expect(records).toMatchObject([
      { step: 2, dataset: 'maze' },
      { reward: 0.75, stop_reason: 'length' },
      { step: 4 },
      {},
    ]);
  });

  test("AReaL: a task's samples share their folder's step", async () => {
    const row = (tail_version: number) => ({
      task_id: 9,
      sample_idx: tail_version,
      seqlen: 8,
      prompt_len: 3,
      head_version: 1,
      tail_version,
      reward: 1,
      prompt: 'a',
      completion: 'b',
    });
    const { records, summary } = await readFiles({ 'eval-rollout/2/9.jsonl': jsonl(row(1), row(2)) });
    expect(summary).toMatchObject([{ format: 'areal', groups: 1, steps: 1 }]);
    expect(records[1]).toMatchObject({ step: 2, dataset: 'validation', policy_version: '1', num_output_tokens: 5 });
  });

  test('ms-swift: a line is a step', async () => {
    const line = (step: string) => ({
      step: [step, step],
      prompt: ['a', 'a'],
      completion: ['b', 'c'],
      Exact: [1, 0],
      advantages: [0.7, -0.7],
      entropy: [3, 9],
    });
    const { rewards, summary, notes } = await read(jsonl(line('1'), line('2'), line('3')));
    expect([rewards, summary[0]?.groups, notes]).toEqual([[1, 0, 1, 0, 1, 0], 3, says('taken to be Exact')]);
  });

  test("ART: the file's groups hold, in both of its layouts", async () => {
    const trajectory = (reward: number) => ({
      reward,
      metrics: { turns: 1 },
      messages_and_choices: [user('a'), { finish_reason: 'stop', message: reply('b') }],
    });
    const group = { trajectories: [trajectory(1), trajectory(0)] };
    const flat = (group_index: number) => ({
      group_index,
      reward: 1,
      metrics: '{"turns":2}',
      messages: [{ ...user('a'), tool_calls: null }],
    });
    const { summary, records } = await readFiles({
      'train/0003.jsonl': jsonl(group, group),
      'val/0003.jsonl': jsonl(flat(0), flat(1), flat(1)),
    });
    expect(summary[0]?.datasets).toMatchObject([
      { dataset: 'train', rollouts: 4, groups: 2, first_step: 3 },
      { dataset: 'validation', rollouts: 3, groups: 2 },
    ]);
    expect([records[1], records.at(-1)]).toMatchObject([
      { content: 'b', stop_reason: 'stop' },
      { metrics: { turns: 2 } },
    ]);
  });

  test('Inspect: a log reads alike as JSON and as .eval, with attachments and without the grader', async () => {
    const header = { eval: { task: 'quiz', task_id: 'k', model: 'm', scorers: [{ name: 'judge' }] } };
    const sample = (epoch: number, value: string) => ({
      id: 1,
      epoch,
      messages: [
        user('attachment://h'),
        reply([{ type: 'reasoning', reasoning: 'Hm.' }], {
          tool_calls: [{ id: 'c', function: 'look', arguments: {} }],
        }),
      ],
      scores: { brief: { value: 0 }, judge: { value } },
      model_usage: { grader: { output_tokens: 90 }, m: { output_tokens: 7 } },
      attachments: { h: 'Why?' },
    });
    const samples = [sample(1, 'P'), sample(2, 'C')];
    const log = await read(json({ ...header, samples }));
    expect(log).toMatchObject({ rewards: [0.5, 1], summary: [{ groups: 1 }], notes: says('the score judge') });
    expect(log.records.slice(0, 2)).toMatchObject([
      { content: 'Why?', dataset: 'quiz' },
      { rationale: 'Hm.', num_output_tokens: 7, metadata: { tool_calls: [{ function: { name: 'look' } }] } },
    ]);
    const members = samples.map((one) => [`samples/1_epoch_${one.epoch}.json`, json(one)]);
    expect((await read(zip({ ...Object.fromEntries(members), 'header.json': json(header) }, true))).lines).toEqual(
      log.lines,
    );
  });

  test('tau-bench: a trial that crashed stays in its group', async () => {
    const trials = [
      { task_id: 0, reward: 1, info: { task: { instruction: 'Fly.' } }, traj: [user('a')] },
      { task_id: 0, reward: 0, info: { error: 'x' }, traj: [] },
    ];
    expect((await read(json(trials))).summary).toMatchObject([{ format: 'tau-bench', groups: 1, reward_mean: 0.5 }]);
  });

  test("tau2: the user's calls are paired too, and its tokens are not the model's", async () => {
    const messages = [
      { ...user(null), tool_calls: [{ id: 'c', name: 'reboot', arguments: {} }], usage: { completion_tokens: 8 } },
      { role: 'tool', id: 'c', content: 'on' },
    ];
    const simulation = {
      task_id: 't',
      termination_reason: 'user_stop',
      reward_info: { reward: 1, reward_breakdown: { DB: 1 } },
      messages,
    };
    const { records } = await read(json({ tasks: [], simulations: [simulation] }));
    expect(records[0].num_output_tokens).toBeUndefined();
    expect(records[1]).toMatchObject({
      problem_id: 't',
      metadata: { name: 'reboot' },
      reward: 1,
      metrics: { DB: 1 },
      stop_reason: 'user_stop',
    });
  });

  test("SWE-agent: the file's name is the problem", async () => {
    const run = {
      history: [user('a'), reply('b')],
      trajectory: [],
      info: { exit_status: 'submitted', model_stats: { tokens_received: 6 } },
    };
    expect((await readFiles({ 'lib__lib-1.traj': json(run) })).records[1]).toMatchObject({
      problem_id: 'lib__lib-1',
      stop_reason: 'submitted',
      num_output_tokens: 6,
    });
  });

  test('ShareGPT: calls, results and tools', async () => {
    const turns = { human: 'a', function_call: '{"name":"f","arguments":{}}', observation: '1', gpt: 'b' };
    const conversations = Object.entries(turns).map(([from, value]) => ({ from, value }));
    expect((await read(jsonl({ conversations, tools: '[{"name":"f"}]' }))).records).toMatchObject([
      { role: 'user', metadata: { tools: [{ function: { name: 'f' } }] } },
      { role: 'assistant', metadata: { tool_calls: [{ function: { name: 'f' } }] } },
      { role: 'tool', metadata: { name: 'f' } },
      { role: 'assistant', content: 'b' },
    ]);
  });
});
