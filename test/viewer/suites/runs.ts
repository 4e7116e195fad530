import pMap from 'p-map';
import { expect, test } from 'vitest';
import { RolloutClient } from '../../../clients/typescript/client.ts';
import { folderBackend } from '../../support/backends.ts';
import { range } from '../../support/records.ts';
import { serve } from '../../support/serve.ts';
import { textsOf, visit } from '../browser.ts';
import { paramsOf, visitRun } from '../run.ts';

const NAMES = 'td.name';
const MARKUP = '<b>&?#';

export function runsSuite(): void {
  test('500 runs take two requests, and are searched, filtered by tag and sorted with no more', async () => {
    const { url } = await serve(folderBackend.newEnv());
    const client = new RolloutClient({ url });
    const tagsOf = (nth: number) => [nth % 2 ? 'odd' : 'even', ...(nth % 100 === 1 ? [MARKUP] : [])];
    await pMap(range(500), (nth) => client.createStore(`sweep-${nth}`, { tags: tagsOf(nth) }), { concurrency: 16 });
    for (const [nth, step, reward] of [
      [3, 1200, -0.5],
      [401, 7, 0.75],
    ])
      await client.store(`sweep-${nth}`).add([{ rollout_id: 'a', step, reward }], { flush: true });
    const { page, requests } = await visit(url);
    await textsOf(page, '.run-count [role=status]').toEqual(['500 of 500']);
    await textsOf(page, NAMES).toEqual(range(50).map((nth) => `sweep-${nth}`));

    const firstRows = () => textsOf(page, 'tbody tr:nth-child(-n+3) td:is(.name, :nth-child(4), :nth-child(5))');
    const [best, worst, none] = [
      ['sweep-401', '7', '0.75'],
      ['sweep-3', '1,200', '-0.5'],
      ['sweep-0', '–', '–'],
    ];
    await page.getByRole('link', { name: 'Reward' }).click();
    await firstRows().toEqual([...best, ...worst, ...none]);
    await page.getByRole('link', { name: 'Reward' }).click();
    await firstRows().toEqual([...worst, ...best, ...none]);

    await page.getByRole('link', { name: 'Next' }).click();
    await page.getByLabel('Search names and tags').pressSequentially('p-40');
    await textsOf(page, '.run-count [role=status]').toEqual(['11 of 500']);
    await page.getByLabel('Filter by tag', { exact: true }).selectOption('odd');
    await textsOf(page, NAMES).toEqual([401, 403, 405, 407, 409].map((nth) => `sweep-${nth}`));
    await page.getByRole('link', { name: MARKUP }).click();
    await textsOf(page, NAMES).toEqual(['sweep-401']);
    await paramsOf(page).toEqual({ order: 'reward', search: 'p-40', tag: `odd,${MARKUP}` });
    await page.getByLabel('Search names and tags').fill('');
    await textsOf(page, NAMES).toEqual([401, 1, 101, 201, 301].map((nth) => `sweep-${nth}`));
    expect(requests.filter(({ url }) => url.includes('/api/'))).toHaveLength(2);
  });

  test('runs that are picked show how their settings differ, even if one is missing', async () => {
    const { url } = await serve(folderBackend.newEnv());
    const client = new RolloutClient({ url });
    const same = { model: MARKUP, layers: [{ a: 1, b: 2 }] };
    await client.createStore('a', { config: { ...same, args: { lr: 1e-6, seed: 2n ** 64n, kl: null }, 'x.y': 1 } });
    const config = { ...same, layers: [{ b: 2, a: 1 }], args: { lr: '0.000001', seed: 2n ** 64n + 1n }, x: { y: 1 } };
    await client.createStore('b', { config });
    const { page } = await visit(`${url}/#/?picked=gone`);
    for (const name of ['a', 'b']) {
      await page.getByLabel(`Compare ${name}`).click();
      await paramsOf(page).toEqual({ picked: expect.stringContaining(`,${name}`) });
    }
    await textsOf(page, '.settings td').toEqual(
      [
        ['"x.y"', '1', 'not set'],
        ['args.kl', 'null', 'not set'],
        ['args.lr', '0.000001', '"0.000001"'],
        ['args.seed', '18446744073709551616', '18446744073709551617'],
        ['x.y', 'not set', '1'],
      ].flat(),
    );
    await textsOf(page, 'p.note').toEqual([expect.stringMatching(/^No settings of gone: There is no store/)]);
    await page.getByLabel('Equal ones too').check();
    await page.getByLabel('Find a setting').fill('MODEL');
    await textsOf(page, '.settings td').toEqual(['model', `"${MARKUP}"`, `"${MARKUP}"`]);
    expect(await page.getByRole('link', { name: 'Compare curves' }).getAttribute('href')).toBe('#/gone?vs=a%2Cb');
  });

  test("a run's page has its settings, and how they differ from those of a run that it is compared with", async () => {
    const { page, client, store, open } = await visitRun([], '');
    await store.update({ config: { lr: 1, model: 'm' } });
    await client.createStore('other', { config: { lr: 2, model: 'm' } });
    await open('?vs=other');
    await textsOf(page, '.settings td').toEqual(['lr', '1', '2']);
    await open('');
    await page.getByText('2 values').click();
    await textsOf(page, '.settings td').toEqual(['lr', '1', 'model', '"m"']);
  });
}
