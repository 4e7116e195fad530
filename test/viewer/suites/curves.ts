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

  test('a run that cannot be compared with is named, and takes no other curve away', async () => {
    const { page } = await visitRun(
      rollouts(2, () => ({ reward: 1 })),
      '?vs=gone',
    );
    await legendOf(page, 'Reward').toEqual(['Step 2', '1']);
    await textsOf(page, '[role=alert]').toEqual([expect.stringMatching(/^Not compared with gone.*no store named/)]);
    await textsOf(page, '.row-link').toEqual(['2', '1']);
  });

  test('long metric names are shown whole', async () => {
    const names = ['first', 'second'].map((end) => `${'rewards/judge_of_helpfulness/'.repeat(3)}${end}`);
    const metrics = Object.fromEntries([...names, 'a', 'b'].map((name) => [name, 0.5]));
    const { page } = await visitRun(
      rollouts(2, () => ({ metrics })),
      '',
    );
    await textsOf(page, '.chart h2').toEqual(['a', 'b', ...names]);
    const cut = await page
      .locator('.chart h2')
      .evaluateAll((titles) => titles.filter((title) => title.scrollWidth > title.clientWidth).length);
    expect(cut).toBe(0);
  });

  test("a label's curve says how many rollouts it rests on, and a click lists the flagged ones with the reason", async () => {
    const { page, store } = await visitRun(
      rollouts(2, () => Array.from({ length: 8 }, (_, nth) => ({ reward: 1, metrics: { length: nth } }))),
      '',
    );
    await store.annotate(['s1-0', 's1-1', 's1-2'], { metrics: { hacked: 0 }, content: 'Honest' });
    await store.annotate(['s1-1', 's2-5'], { metrics: { hacked: 1 }, content: 'It exits' }, { flush: true });
    await legendOf(page, 'hacked').toEqual(['Step 2', '1']);
    await textsOf(page, '.basis').toEqual(['from 1 of 8', 'from 8 rollouts']);
    await pointAt(page, 'hacked', 0);
    await textsOf(page, '.basis').toEqual(['from 3 of 8', 'from 8 rollouts']);
    await page.mouse.down();
    await page.mouse.up();
    await textsOf(page, '.row-link, .excerpt').toEqual(['s1-1', 'It exits']);
    await page.getByRole('link', { name: 'In all steps' }).click();
    await textsOf(page, '.row-link').toEqual(['s1-1', 's2-5']);
    await page.locator('.row-link').first().click();
    await textsOf(page, '.message:focus .text').toEqual(['It exits']);

    await page.getByRole('link', { name: 'Overview' }).click();
    await chart(page, 'length').getByRole('link').click();
    await textsOf(page, 'tr:nth-child(-n+2) .row-link').toEqual(['s2-7', 's2-6']);
  });

  test('a run opens with what needs attention, each with a way to its rollouts', async () => {
    const { page } = await visitRun(
      rollouts(9, (step) =>
        Array.from({ length: 8 }, (_, nth) => ({
          reward: step === 2 && nth === 0 ? Number.NaN : nth % 2,
          metrics: { hacked: Number(step >= 6 && nth < 2) },
        })),
      ),
      '',
    );
    await textsOf(page, '.attention li').toEqual([
      'The reward is NaN or infinite in 1 rollout, first at step 2',
      'hacked was 0 before step 6, and is 0.25 in steps 7 to 9',
    ]);
    expect(await page.getByText('Generations').count()).toBe(0);
    await page.getByRole('link', { name: 'hacked was 0' }).click();
    await textsOf(page, '.row-link').toEqual(['s6-0', 's6-1']);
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
    await textsOf(page, '.facts dd').toEqual(['2 of 2 rollouts (100%)', 'step 1', '1']);
    await open('/groups?step=1');
    await textsOf(page, '.facts dt').toEqual(['Rewarded rollouts', 'Unrewarded']);
  });
}
