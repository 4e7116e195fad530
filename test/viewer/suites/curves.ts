import { expect, test } from 'vitest';
import { textsOf } from '../browser.ts';
import { applyFilter, chart, hold, legendOf, paramsOf, pointAt, rollouts, visitRun } from '../run.ts';

export function curvesSuite(): void {
  test('each metric, truncation and the best of a group have a curve, together or by dataset', async () => {
    const { page } = await visitRun(
      rollouts(3, (step) => [
        { dataset: 'a', reward: 1, stop_reason: 'stop', metrics: { format: step } },
        { dataset: 'a', reward: 0, stop_reason: step === 3 ? 'length' : 'stop', metrics: { format: 0 } },
        { dataset: 'b', reward: 0, stop_reason: 'stop' },
        { dataset: 'b', reward: step === 1 ? Number.NaN : 0, stop_reason: 'stop' },
      ]),
      '',
    );
    await legendOf(page, 'Reward').toEqual(['Step 3', '0.25']);
    await legendOf(page, 'Best of group').toEqual(['Step 3', '0.5']);
    await legendOf(page, 'Truncated').toEqual(['Step 3', '25%']);
    await legendOf(page, 'format').toEqual(['Step 3', '1.5']);
    await pointAt(page, 'Reward', 0);
    await legendOf(page, 'Not finite').toEqual(['Step 1', '25%']);

    await page.getByRole('link', { name: 'By dataset' }).click();
    await textsOf(page, '.legend .label').toEqual(['a', 'b']);
    await legendOf(page, 'Reward').toEqual(['Step 3', '0.5', '0']);
    await page.getByRole('link', { name: 'Together' }).click();
    await applyFilter(page, 'metrics.format>0');
    await legendOf(page, 'format').toEqual(['Step 3', '3']);
  });

  test('sequences have a curve and a column once a rollout has several', async () => {
    const turn = { rollout_id: 's2-0', input_tokens: [1], output_tokens: [2], reward: 1 };
    const { page, store, open } = await visitRun(
      rollouts(2, (step) => ({ ...turn, rollout_id: `s${step}-0` })),
      '',
    );
    await legendOf(page, 'Reward').toEqual(['Step 2', '1']);
    expect(await chart(page, 'Sequences').count()).toBe(0);
    await open('/rollouts');
    await textsOf(page, '.row-link').toHaveLength(2);
    expect(await page.getByRole('link', { name: 'Sequences' }).count()).toBe(0);
    await store.add([{ ...turn, input_tokens: [3] }], { flush: true });
    await page.getByRole('link', { name: 'Sequences' }).waitFor();
    await open('');
    await legendOf(page, 'Sequences').toEqual(['Step 2', '2']);
  });

  test('smoothing redraws the lines, is in the URL, and leaves the legend the true values', async () => {
    const { page } = await visitRun(
      rollouts(8, (step) => ({ reward: step % 2 })),
      '',
    );
    const drawing = () =>
      chart(page, 'Reward')
        .locator('canvas')
        .evaluate((canvas) => canvas.toDataURL());
    await legendOf(page, 'Reward').toEqual(['Step 8', '0']);
    const raw = await drawing();
    await page.getByLabel('Smoothing').fill('0.8');
    await paramsOf(page).toEqual({ smooth: '0.8' });
    await expect.poll(drawing).not.toBe(raw);
    await legendOf(page, 'Reward').toEqual(['Step 8', '0']);
  });

  test('runs share the charts, and their problems are compared on request over the steps that both have', async () => {
    const run = (steps: number, hard: (step: number) => number) =>
      rollouts(steps, (step) => [
        { dataset: 'a', problem_id: 'same', reward: 1 },
        { dataset: 'a', reward: 0.5 },
        { dataset: 'b', reward: hard(step) },
        { problem_id: `only-in-${steps}`, reward: 0.5 },
      ]);
    const { page, client, requests } = await visitRun(
      run(2, () => 1),
      '',
    );
    await (await client.createStore('other')).add(
      run(3, (step) => (step === 3 ? 100 : 0)),
      { flush: true },
    );
    await page.reload();
    await page.getByLabel('Compare with').selectOption('other');
    await legendOf(page, 'Reward').toEqual(['Step 2', '0.75', '0.5']);
    expect(requests.filter(({ url }) => url.includes('problem_id'))).toEqual([]);

    const release = await hold(page, (url) => url.includes('other/stats') && url.includes('problem_id'));
    await page.getByRole('link', { name: 'Problems that differ most' }).click();
    await textsOf(page, '.progress small').toEqual([expect.stringContaining('50%')]);
    await page.getByRole('button', { name: 'Stop' }).click();
    await release();
    await page.getByRole('button', { name: 'Read again' }).click();
    await textsOf(page, 'tbody b').toEqual(['1', '0', '0']);
    await textsOf(page, '.note').toEqual([expect.stringMatching(/steps 1 to 2, on the 3 problems.*Left out: 2/)]);
    await page.locator('.row-link').first().click();
    await textsOf(page, 'h1').toEqual(['Problem p in b']);
    await legendOf(page, 'Reward').toEqual(['Step 2', '1', '0']);
  });

  test('after a rewind the abandoned attempt is a faint line, read from its own steps only', async () => {
    const { page, store, requests } = await visitRun(
      rollouts(5, () => ({ reward: 0.25 })),
      '',
    );
    await store.rewind({ step: 3 });
    await store.add([{ rollout_id: 'again', step: 3, reward: 1 }], { flush: true });
    await textsOf(page, '.legend .label').toEqual(['Mean', 'abandoned']);
    await legendOf(page, 'Reward').toEqual(['Step 3', '1', '0.25']);
    await pointAt(page, 'Reward', 1);
    await legendOf(page, 'Reward').toEqual(['Step 5', '–', '0.25']);
    const earlier = requests.map(({ url }) => decodeURIComponent(url)).filter((url) => /stats.*as_of/.test(url));
    expect(earlier).toEqual([
      expect.stringContaining('{"position":{"gte":2,"lt":5}'),
      expect.stringContaining('{"step":{"gte":3,"lte":5}}'),
    ]);
  });

  test('what a rewind kept, or a later one brought back, is not drawn as abandoned', async () => {
    const slow = { rollout_id: 'slow', step: 1, reward: 0.25 };
    const { page, store } = await visitRun([...rollouts(4, () => ({ reward: 0.25 })), slow], '');
    await store.rewind({ step: 3 });
    await store.add([{ rollout_id: 'detour', step: 3, reward: 1 }]);
    await store.rewind({ step: 5, attempt: 0 });
    await store.add([{ rollout_id: 'on', step: 5, reward: 0.5 }], { flush: true });
    await legendOf(page, 'Reward').toEqual(['Step 5', '0.5', '–']);
    await pointAt(page, 'Reward', 0.5);
    await legendOf(page, 'Reward').toEqual(['Step 3', '0.25', '1']);
    await pointAt(page, 'Reward', 0);
    await legendOf(page, 'Reward').toEqual(['Step 1', '0.25', '–']);
  });

  test('labels are drawn and listed for steps that have no reward', async () => {
    const { page, store, open } = await visitRun(
      rollouts(2, (step) => ({ content: 'Words.', metrics: { hacked: step - 1 } })),
      '',
    );
    await legendOf(page, 'hacked').toEqual(['Step 2', '1']);
    await textsOf(page, '.chart h2').toEqual(['hacked']);
    await textsOf(page, '.dense th').toContain('Unrewarded');

    await store.annotate('s2-0', { reward: 1 }, { flush: true });
    await legendOf(page, 'Flat groups').toEqual(['Step 2', '0%']);
    await open('/search?q=Words');
    await textsOf(page, '.facts dd').toEqual(['1 of 1 rewarded rollouts (100%)', 'step 2', '1']);
    await open('/groups?step=1');
    await textsOf(page, '.facts dt').toEqual(['Rewarded rollouts', 'Unrewarded']);
  });
}
