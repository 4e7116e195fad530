import { expect, test } from 'vitest';
import { runImport } from '../../clients/cli/import/run.ts';
import { RolloutClient } from '../../clients/typescript/client.ts';
import { isTurn } from '../../lib/record/turn.ts';
import { folderBackend } from '../support/backends.ts';
import { serve } from '../support/serve.ts';
import { jsonl, read, writeFiles } from './read.ts';

async function imported(...rows: object[]) {
  const { url } = await serve(folderBackend.newEnv());
  const client = new RolloutClient({ url });
  const folder = writeFiles({ 'dump.jsonl': jsonl(...rows) });
  const { summary } = await runImport(client, 'run', [folder], {}, { update() {}, warn() {} });
  const store = client.store('run');
  const { rollouts } = await store.listRollouts();
  return { summary, store, rollouts, records: await store.trajectory(rollouts[0]?.rollout_id ?? '') };
}

test('every message is a turn, even with no text', async () => {
  const messages = [
    { role: 'user', content: [{ type: 'image_url', image_url: { url: 'data:image/png;base64,AAAA' } }] },
    { role: 'assistant', content: null },
    { role: 'tool', tool_call_id: 't' },
    { role: 'assistant', reasoning_content: 'cut off in thought' },
  ];
  const { records, store } = await imported({ messages, reward: 0 });
  expect(records.map(isTurn)).toEqual([true, true, true, true, true]);
  expect((await store.list({ filters: { text: { contains: 'in thought' } } })).records).toHaveLength(1);
});

test('a reward with no transcript counts, and is no turn', async () => {
  const { records, store } = await imported({ task_name: 'dig', verifier_result: { rewards: { reward: 1 } } });
  expect(records.map(isTurn)).toEqual([false]);
  expect(await store.stats()).toMatchObject([{ rollouts: 1, reward: { mean: 1 } }]);
});

test('a last message with no weight is masked, and does not exclude its rewarded rollout', async () => {
  const { records, rollouts } = await imported({
    messages: [{ role: 'assistant', content: 'a', weight: 0 }],
    reward: 1,
  });
  expect(records.map((record) => [isTurn(record), record.include_in_training])).toEqual([
    [true, false],
    [false, undefined],
  ]);
  expect(rollouts.map(({ reward, include_in_training }) => [reward, include_in_training])).toEqual([[1, undefined]]);
});

test('an agent that is not trained is excluded whole, even with no reward', async () => {
  const nodes = [{ message: { role: 'assistant', content: 'a' } }];
  const { rollouts } = await imported({ nodes, rewards: {}, agent: { trainable: false } });
  expect(rollouts).toMatchObject([{ include_in_training: false }]);
});

test('messages keep their order, past ten of them and with no sequence_order', async () => {
  const texts = [...'zyxwvutsrqpo'];
  const chat = await imported({ messages: texts.map((content) => ({ role: 'user', content })) });
  const own = await imported(...texts.map((content) => ({ id: content, rollout_id: 'r', content })));
  expect([chat, own].map(({ records }) => records.map(({ content }) => content))).toEqual([texts, texts]);
});

test("the summary places a rollout whose grade comes first, and takes the store's reward for it", async () => {
  const { summary, rollouts } = await imported(
    { id: 'grade', rollout_id: 'r', role: 'grader', sequence_order: 9, reward: 1 },
    { id: 'turn', rollout_id: 'r', content: 'a', step: 3, dataset: 'd', reward: 0 },
  );
  expect(rollouts).toMatchObject([{ step: 3, reward: 1 }]);
  expect(summary[0]?.datasets).toMatchObject([{ dataset: 'd', first_step: 3, reward_mean: 1 }]);
});

test("TRL's 32-bit rewards are stored as their functions gave them", async () => {
  const row = (a: number, b: number) => ({
    step: 1,
    prompt: 'q',
    completion: 'r',
    a: Math.fround(a),
    b: Math.fround(b),
  });
  const { rewards, records } = await read(jsonl(row(0.9, 0), row(0.7, 0.2)));
  expect([rewards, records.at(-1).metrics]).toEqual([[0.9, 0.9], { a: 0.7, b: 0.2 }]);
});
