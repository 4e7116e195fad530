import type { Page } from 'playwright-core';
import { expect, test } from 'vitest';
import { textsOf } from '../browser.ts';
import { chart, legendOf, paramsOf, pointAt, rollouts, visitRun } from '../run.ts';

const marksOf = (page: Page) => textsOf(page, '.large .attempt-mark');

export function attemptsSuite(): void {
  test('an abandoned attempt is a line of its own, read from its own steps only', async () => {
    const { page, store, requests } = await visitRun(
      rollouts(5, () => ({ reward: 0.25 })),
      '',
    );
    await store.rewind({ step: 3 });
    await store.add([{ rollout_id: 'again', step: 3, reward: 1 }], { flush: true });
    await textsOf(page, '.legend .label').toEqual(['Mean', 'abandoned attempt 0']);
    await legendOf(page, 'Reward').toEqual(['Step 3', '1', '0.25']);
    await pointAt(page, 'Reward', 1);
    await legendOf(page, 'Reward').toEqual(['Step 5', '–', '0.25']);
    const earlier = requests.map(({ url }) => decodeURIComponent(url)).filter((url) => /stats.*as_of/.test(url));
    expect(earlier).toEqual([
      expect.stringContaining('{"position":{"gte":2,"lt":5}'),
      expect.stringContaining('{"step":{"gte":2,"lte":5}}'),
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

  test("each attempt's line is the stats at its last version, with its own name, colour and mark", async () => {
    const steps = (reward: number, ...all: number[]) => all.map((step) => ({ rollout_id: `s${step}`, step, reward }));
    const { page, store } = await visitRun(steps(0.1, 7, 8, 9, 11, 10), '/storage');
    await store.rewind({ step: 10 });
    await store.add(steps(0.8, 10, 11));
    await store.rewind({ step: 9 });
    await store.add(steps(0.4, 9, 10, 11));
    await store.annotate('s8', { reward: 0.2 }, { flush: true });
    await page.reload();
    await textsOf(page, '.row-link').toEqual(['Attempt 1', 'Attempt 0']);
    await page.getByRole('link', { name: 'Overview' }).first().click();

    await textsOf(page, '.legend .label').toEqual(['Mean', 'abandoned attempt 1', 'abandoned attempt 0']);
    await marksOf(page).toEqual(['attempt 1', 'attempt 2']);
    const swatches = chart(page, 'Reward').locator('.legend path');
    expect(new Set(await swatches.evaluateAll((all) => all.map((one) => one.getAttribute('stroke')))).size).toBe(3);
    for (const [share, legend] of [
      [0.25, ['Step 8', '0.2', '0.1', '–']],
      [0.5, ['Step 9', '0.4', '0.1', '0.1']],
      [0.75, ['Step 10', '0.4', '0.8', '0.1']],
    ] as const) {
      await pointAt(page, 'Reward', share);
      await legendOf(page, 'Reward').toEqual(legend);
    }
  });

  test('a click on an abandoned line opens its rollouts, which cannot be annotated', async () => {
    const said = (content: string, reward: number) => rollouts(2, () => ({ content, reward }));
    const { page, store } = await visitRun(said('Before', 0.55), '');
    await store.rewind({ step: 1 });
    await store.add(said('After', 0).with(1, { rollout_id: 's2-0', step: 2, content: 'After', reward: 1 }), {
      flush: true,
    });
    await legendOf(page, 'Reward').toEqual(['Step 2', '1', '0.55']);
    await pointAt(page, 'Reward', 0.9);
    await page.mouse.down();
    await page.mouse.up();
    await paramsOf(page).toEqual({ step: '2', as_of: '2' });
    await textsOf(page, '.earlier span').toEqual([expect.stringContaining('abandoned attempt 0')]);
    await page.getByRole('link', { name: '0.55', exact: true }).click();
    await textsOf(page, '.message .text').toEqual(['Before']);
    await page.keyboard.press('a');
    expect(await page.locator('[data-key=a]:visible, form.annotate').count()).toBe(0);

    await page.getByRole('link', { name: 'Back to the run' }).click();
    await chart(page, 'Reward').getByRole('link', { name: 'Mean' }).click();
    await page.getByRole('link', { name: '1', exact: true }).click();
    await textsOf(page, '.message .text').toEqual(['After']);
    await page.getByRole('button', { name: 'Annotate' }).waitFor();
  });

  test('after a rewind to step 0 the abandoned attempt is a curve, and nothing says that there is none', async () => {
    const { page, store } = await visitRun(
      rollouts(2, () => ({ reward: 1 })),
      '',
    );
    await store.rewind({ step: 0 });
    await page.reload();
    await textsOf(page, '.legend .label').toEqual(['abandoned attempt 0']);
    await page.locator('.empty').waitFor();
    expect(await page.getByText('No curve').count()).toBe(0);
  });
}
