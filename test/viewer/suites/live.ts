import { expect, test } from 'vitest';
import { textsOf } from '../browser.ts';
import { hold, legendOf, rollouts, visitRun } from '../run.ts';

export function liveSuite(): void {
  const first = rollouts(1, () => ({ reward: 0, content: 'word' }));
  const later = { rollout_id: 'later', problem_id: 'p', step: 1, reward: 1, content: 'word' };

  test.for([
    ['/groups', '.rewards a', ['0'], ['0', '1']],
    ['/groups?step=1&sort=worst', '.facts div:nth-child(2) dd, td.number', ['1', '0'], ['2', '0.5']],
    ['/problem?id=p', '.large b, td.number', ['0', '0'], ['0.5', '0.5']],
  ] as const)('%s follows the store', async ([path, selector, before, after]) => {
    const { page, store } = await visitRun(first, path);
    await textsOf(page, selector).toEqual(before);
    await store.add([later], { flush: true });
    await textsOf(page, selector).toEqual(after);
  });

  test('a request that hangs is reported, and the counts go on after it', async () => {
    const { page, store } = await visitRun(first, '/storage');
    await textsOf(page, '[aria-label="Visible records"] strong').toEqual(['1']);
    const release = await hold(page, (url) => url.endsWith('/observe'));
    await textsOf(page, '[role=alert] span').toEqual([expect.stringMatching(/^No answer.*What is shown is from/)]);
    await store.add([later], { flush: true });
    await release();
    await textsOf(page, '[aria-label="Visible records"] strong').toEqual(['2']);
    await textsOf(page, '[role=alert]').toEqual([]);
  });

  test('the list of stores says so when it could not refresh its counts', async () => {
    const { page } = await visitRun(first, '');
    await page.getByRole('link', { name: 'Rollout Store' }).click();
    await textsOf(page, 'td:nth-child(2)').toEqual(['1']);
    await page.route('**/runs?*', (route) => route.abort());
    await page.evaluate("dispatchEvent(new Event('reload-views'))");
    await textsOf(page, '[role=alert] span').toEqual([expect.stringMatching(/^No answer.*What is shown is from/)]);
  });

  test('a store that is deleted and refilled to the same size gets its new curve', async () => {
    const { page, client } = await visitRun(first, '');
    await legendOf(page, 'Reward').toEqual(['Step 1', '0']);
    // The page must not see the store while it is missing or empty.
    let letThrough = () => {};
    const refilled = new Promise<void>((resolve) => {
      letThrough = resolve;
    });
    await page.route('**/observe', (route) => refilled.then(() => route.continue()));
    await client.deleteStore('run');
    await (await client.createStore('run')).add([later], { flush: true });
    letThrough();
    await legendOf(page, 'Reward').toEqual(['Step 1', '1']);
    await client.deleteStore('run');
    await textsOf(page, 'main').toEqual([expect.stringMatching(/no store named.*\s+Try again$/)]);
  });

  test('a search is not repeated unasked, says when it is out of date, and is repeated by applying it again', async () => {
    const { page, store } = await visitRun(first, '/search?q=word');
    await textsOf(page, '.row-link').toEqual(['s1-0']);
    await legendOf(page, 'Reward').toEqual(['Step 1', '0', '0']);
    await store.add([later], { flush: true });
    await textsOf(page, '.notice span').toEqual(Array(2).fill(expect.stringContaining('The store has changed')));
    await textsOf(page, '.row-link').toEqual(['s1-0']);
    await page.getByRole('button', { name: 'Apply' }).click();
    await textsOf(page, '.row-link').toEqual(['s1-0', 'later']);
    await textsOf(page, '.notice').toEqual([]);
  });
}
