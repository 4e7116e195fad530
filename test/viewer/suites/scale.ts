import { expect, test } from 'vitest';
import { folderBackend } from '../../support/backends.ts';
import { serve } from '../../support/serve.ts';
import { textsOf, visit } from '../browser.ts';
import { rollouts, visitRun } from '../run.ts';

export function scaleSuite(): void {
  test('a store of 100,000 records opens without downloading them', async () => {
    const { url, api } = await serve(folderBackend.newEnv());
    const store = await api.createStore();
    for (let start = 0; start < 100_000; start += 25_000) {
      const records = Array.from({ length: 25_000 }, (_, nth) => start + nth).map((n) => ({
        id: `m${n}`,
        rollout_id: `r${n >> 2}`,
        problem_id: `p${(n >> 4) % 125}`,
        step: Math.floor(n / 2000),
        content: `Message ${n}`,
        reward: n % 4 === 3 ? (n % 7) / 7 : undefined,
      }));
      await store.add(records);
    }
    await store.flush();

    const { page, apiBytes } = await visit(`${url}/#/run`);
    await page.getByLabel('Reward by step').locator('canvas').waitFor();
    await page.getByRole('link', { name: '49', exact: true }).click();
    await textsOf(page, '.rewards').toHaveLength(25);
    await page.getByRole('link', { name: 'Rollouts' }).first().click();
    await page.getByRole('link', { name: 'Next', exact: true }).click();
    await textsOf(page, '.row-link').toContain('r50');
    expect(await page.locator('*').count()).toBeLessThan(1000);
    await page.getByRole('link', { name: 'Storage' }).click();
    await textsOf(page, '[aria-label="Visible records"] strong').toEqual(['100,000']);
    // The ids alone are over 600 KB.
    expect(await apiBytes()).toBeGreaterThan(10_000);
    expect(await apiBytes()).toBeLessThan(150_000);
  });

  test('the overview and a step’s worst groups ask only what the saved totals, one step or some ids answer', async () => {
    const { page, requests, open } = await visitRun(
      rollouts(3, (step) => ({ reward: step / 3, dataset: 'a' })),
      '',
    );
    const steps = ['3', '2', '1'];
    for (const query of ['', 'split=dataset', 'filter=dataset=a step>=1', 'vs=run&smooth=0.5&zoom=1..3']) {
      await open(`?${query}`);
      await page.reload();
      await textsOf(page, '.row-link').toEqual(steps);
    }
    await open('/groups?step=2&sort=worst');
    await textsOf(page, '.rewards').toHaveLength(1);
    await page.getByRole('link', { name: 'Next step' }).waitFor();
    await page.getByText('Mean reward').waitFor();

    const kindOf = ({ pathname, searchParams: query }: URL): string => {
      const route = pathname.split('/').at(-1) as string;
      const tests = { ...JSON.parse(query.get('where') ?? '{}'), ...JSON.parse(query.get('filters') ?? '{}') };
      const by = query.get('by') ?? 'step';
      if (['observe', 'rollouts', 'run'].includes(route)) return 'no read';
      if (tests.step === 2) return 'one step';
      if (route === 'records' && tests.id?.in) return 'ids';
      const isOnKeys = Object.keys(tests).every((name) => by.split(',').includes(name));
      const isCurve = route === 'stats' && ['step', 'step,dataset'].includes(by) && !query.has('as_of');
      return isCurve && isOnKeys ? 'totals' : `the whole store: ${route}?${query}`;
    };
    const kinds = requests.filter(({ url }) => url.includes('/api/')).map(({ url }) => kindOf(new URL(url)));
    expect(new Set(kinds)).toEqual(new Set(['no read', 'totals', 'one step', 'ids']));
  });

  test('a rollout of 2,000 messages is loaded and drawn a page at a time', async () => {
    const { url, api } = await serve(folderBackend.newEnv());
    const records = Array.from({ length: 2000 }, (_, n) => ({
      id: `m${n}`,
      rollout_id: 'long',
      sequence_order: n,
      content: `Message ${n}. ${'More words. '.repeat(100)}`,
      output_tokens: Array(100).fill(12_345),
    }));
    await (await api.createStore()).add(records, { flush: true });

    const { page, apiBytes } = await visit(`${url}/#/run/rollout?id=long&at=m1234`);
    await textsOf(page, '.message:focus .text').toEqual([expect.stringContaining('Message 1234.')]);
    // Its text and tokens are 3.6 MB.
    expect(await apiBytes()).toBeLessThan(300_000);
    await page.keyboard.press(']');
    await textsOf(page, '.message:first-child .text').toEqual([expect.stringContaining('Message 1250.')]);
    await page.getByRole('link', { name: 'Last' }).first().click();
    await textsOf(page, '.message:last-child .text').toEqual([expect.stringContaining('Message 1999.')]);
    expect(await page.locator('*').count()).toBeLessThan(1000);

    await page.keyboard.press('u');
    await page.getByRole('link', { name: '1,970 more messages' }).waitFor();
    expect(await page.locator('*').count()).toBeLessThan(1000);
  });
}
