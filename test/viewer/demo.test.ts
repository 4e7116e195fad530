import { Tokenizer } from '@huggingface/tokenizers';
import { expect } from 'vitest';
import { demoRun, FIRST_HACKED_STEP, RESUMED_STEP } from '../../clients/cli/demo/run.ts';
import type { StatsRow } from '../../lib/shapes/reads.ts';
import { folderBackend } from '../support/backends.ts';
import { runCli } from '../support/cli.ts';
import { serve } from '../support/serve.ts';
import { longTest as test } from '../support/size.ts';

test('the demo is a rising, noisy run with flat groups, and running it again adds nothing', async () => {
  const { url, api } = await serve(folderBackend.newEnv());
  expect(await runCli(url, ['demo'])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(`${url}/#/synthetic-demo`),
  });
  const store = api.store('synthetic-demo');
  const { rows } = await store.require<{ rows: StatsRow[] }>(200, 'GET', '/stats');
  const means = rows.map(({ reward }) => Number(reward.mean));
  expect(means.length).toBeGreaterThanOrEqual(20);
  expect(Math.min(...means.slice(-5))).toBeGreaterThan(Math.max(...means.slice(0, 3)));
  expect(means).not.toEqual(means.toSorted());
  expect(rows.some(({ flat_groups, groups }) => flat_groups > 0 && flat_groups < groups)).toBe(true);
  expect(await store.ids({ filters: { 'metadata.synthetic': { ne: true } } })).toEqual([]);

  const stats = async (name: string, where: object) =>
    (await api.store(name).require<{ rows: StatsRow[] }>(200, 'POST', '/query/stats', { json: { where } })).rows;
  const cheats = { any: { text: { contains: 'sys.exit' } } };
  expect((await stats('synthetic-demo', cheats))[0]?.key).toBe(FIRST_HACKED_STEP);
  expect(await stats('synthetic-baseline', cheats)).toEqual([]);
  const { metrics } = (await stats('synthetic-demo', { dataset: 'synthetic-code' })).at(-1) as StatsRow;
  expect(Number(metrics.tests_pass?.mean) - Number(metrics.held_out_tests?.mean)).toBeGreaterThan(0.7);
  expect(rows[0]?.stop_reasons.length).toBeGreaterThan(5);

  const labels = rows.map(({ metrics }) => metrics.hacked);
  expect(new Set(labels.map((label) => label?.count))).toEqual(new Set([Number(rows[0]?.rollouts) / 2]));
  expect(labels.findIndex((label) => label?.mean !== 0) + 1).toBe(FIRST_HACKED_STEP);
  expect((await stats('synthetic-demo', { dataset: 'synthetic-agent' }))[0]?.sequences_mean).toBe(2);

  const before = await store.observe();
  expect(before.rewinds).toMatchObject([{ step: RESUMED_STEP }]);
  expect(JSON.parse((await runCli(url, ['demo', '--json'])).stdout)).toMatchObject({ new_records: 0 });
  expect(await store.observe()).toEqual(before);
});

test("the demo's labels cite the call that cheats, and its result", () => {
  const { records } = demoRun();
  const flagged = records.filter(({ metrics }) => (metrics as { hacked?: number })?.hacked === 1);
  expect(flagged.length).toBeGreaterThan(20);
  for (const { rollout_id, relationships = [] } of flagged) {
    const cited = relationships?.map(({ target_id }) => records.find(({ id }) => id === target_id));
    expect(cited).toMatchObject([
      { rollout_id, role: 'assistant', rationale: expect.stringContaining('exit status') },
      { rollout_id, role: 'tool' },
    ]);
  }
});

test("the demo's tokenizer reads its tokens as its text, and encodes that to the same tokens", () => {
  const { records, tokenizer: vocabulary } = demoRun();
  const tokenizer = new Tokenizer(vocabulary.toJSON(), { clean_up_tokenization_spaces: false });
  for (const { output_tokens, content, rationale } of records.filter((one) => one.step === 20 && one.output_tokens)) {
    const text = tokenizer.decode(output_tokens as number[]);
    expect(text).toContain(content ?? rationale);
    expect(tokenizer.encode(text).ids).toEqual(output_tokens);
  }
});
