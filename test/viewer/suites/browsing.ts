import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { demoRun } from '../../../clients/cli/demo/run.ts';
import { RolloutClient } from '../../../clients/typescript/client.ts';
import { MIB } from '../../../lib/base/limits.ts';
import { describeS3, folderBackend } from '../../support/backends.ts';
import { serve } from '../../support/serve.ts';
import { enterToken, textsOf, visit } from '../browser.ts';

const TOKENS = { ROLLOUT_READ_TOKEN: 'read-secret', ROLLOUT_WRITE_TOKEN: 'write-secret' };
const writerAt = (url: string) => new RolloutClient({ url, token: TOKENS.ROLLOUT_WRITE_TOKEN });

export function browsingSuite(): void {
  const firstSteps = demoRun().records.filter(({ step }) => Number(step) <= 3);

  test.for([
    ['without tokens', {}],
    ['with tokens', TOKENS],
  ] as const)('goes from the stores to a curve, a group and a transcript, %s', async ([, tokens]) => {
    const { url } = await serve(folderBackend.newEnv(tokens));
    await (await writerAt(url).createStore('run')).add(firstSteps, { flush: true });
    const { page, requests } = await visit(url);
    if (tokens === TOKENS) {
      await enterToken(page, 'wrong');
      await textsOf(page, '.token [role=alert]').toEqual([expect.stringContaining('not known')]);
      await enterToken(page, TOKENS.ROLLOUT_READ_TOKEN);
    }
    await textsOf(page, 'tbody td:nth-child(2)').toEqual([firstSteps.length.toLocaleString('en-US')]);
    await page.getByRole('link', { name: 'run', exact: true }).click();

    // The middle of a curve over three steps.
    await page.getByLabel('Reward by step').locator('.u-over').click();
    await textsOf(page, 'h1').toEqual(['Step 2']);
    for (const [label, sign] of [
      ['Best first', -1],
      ['Worst first', 1],
    ] as const) {
      await page.getByRole('link', { name: label }).click();
      await textsOf(page, '.choice [aria-current=true]').toEqual(['Groups', label]);
      await textsOf(page, 'td.number').toHaveLength(13);
      const means = (await page.locator('td.number').allInnerTexts()).map(Number);
      expect(new Set(means).size).toBeGreaterThan(1);
      expect(means).toEqual(means.toSorted((a, b) => sign * (a - b)));
    }

    await page.locator('tr', { hasText: 'chart-1' }).locator('.row-link').click();
    await textsOf(page, '.columns > section').toHaveLength(4);
    await textsOf(page, '.shared .role').toEqual(['system', 'user', 'user']);
    await page.getByRole('link', { name: 's2-chart-1-r3' }).click();
    await textsOf(page, '.role').toEqual(['system', 'user', 'user', 'assistant', 'tool', 'assistant', 'grader']);
    await textsOf(page, '.call code').toEqual(['calculator']);
    await textsOf(page, '[data-part=Reasoning]').toEqual([expect.stringContaining('The bars')]);
    await expect.poll(() => page.locator('.payload img').evaluate((image) => image.naturalWidth)).toBe(240);

    const askedForLogprobs = () => requests.some((request) => request.url.includes('output_logprobs'));
    expect(askedForLogprobs()).toBe(false);
    await page
      .getByRole('button', { name: /\d+ tokens/ })
      .first()
      .click();
    await textsOf(page, '.tokens').toEqual([expect.stringMatching(/Mean logprob.*In the loss/s)]);
    await expect.poll(askedForLogprobs).toBe(true);

    await page.reload();
    await page.getByRole('link', { name: 'chart-1', exact: true }).click();
    await textsOf(page, '.problem-title p').toEqual([expect.stringContaining('Problem chart-1')]);
    await textsOf(page, 'tbody td:first-child').toEqual(['1', '2', '3']);
    expect([page.url(), ...requests.map((request) => request.url)].join()).not.toContain('secret');
  });

  test('a store with no steps or rewards and odd ids is browsed by keyboard, and searched', async () => {
    const { url, api } = await serve(folderBackend.newEnv());
    const rollout_id = '../a b/%2F?#&';
    await (await api.createStore()).add(
      [
        { id: '..', rollout_id, model_input_string: 'Name a fruit.', model_output_string: 'A quince.' },
        { id: 'other', rollout_id: 'other', role: 'tool', content: 'No such quince', metadata: { tries: 2 } },
      ],
      { flush: true },
    );
    const { page } = await visit(`${url}/#/run`);
    await textsOf(page, '.excerpt').toEqual(['Name a fruit.', 'No such quince']);
    for (const key of ['j', 'j', 'k', 'Enter']) await page.keyboard.press(key);
    await page.locator('.columns h2 a').click();
    await textsOf(page, 'h1').toEqual([`Rollout ${rollout_id}`]);
    await textsOf(page, '.text').toEqual(['Name a fruit.', 'A quince.']);

    await page.getByRole('link', { name: 'Search', exact: true }).click();
    await page.getByLabel('Search').waitFor();
    await page.keyboard.press('/');
    await page.keyboard.type('such quince\n');
    await textsOf(page, '.excerpt:has(mark)').toEqual(['No such quince']);
    for (const [filter, selector, text] of [
      ['role=tool metadata.tries>2', '.empty', 'No visible rollout passes'],
      ['rewad=1', '[role=alert]', 'reward'],
      ['text~fruit', '.empty', 'No visible rollout passes'],
      ['metadata.tries>=2', '.excerpt', 'No such quince'],
    ] as const) {
      await page.getByLabel('Filter').fill(filter);
      await page.keyboard.press('Enter');
      await textsOf(page, selector).toEqual([expect.stringContaining(text)]);
    }
    await page.goto(page.url().replace(/search.*/, 'groups?step=abc'));
    await textsOf(page, '[role=alert]').toEqual([expect.stringContaining('step')]);
  });

  test('a group_id keeps a problem that was drawn twice apart, and holds a group together across steps', async () => {
    const { url } = await serve(folderBackend.newEnv());
    const members = [
      ['high', 1, 1],
      ['high', 2, 1],
      ['low', 1, 0],
      [undefined, 1, 0.5],
    ] as const;
    await (await writerAt(url).createStore('run')).add(
      members.map(([group_id, step, reward], at) => ({
        rollout_id: `r${at}`,
        problem_id: 'p',
        group_id,
        step,
        reward,
      })),
      { flush: true },
    );
    const { page } = await visit(`${url}/#/run/groups?step=1&sort=worst`);
    await textsOf(page, 'td.number').toEqual(['0', '0.5', '1']);
    await page.locator('td.name a').nth(1).click();
    await textsOf(page, '.columns h2 a').toEqual(['r3']);
    await page.goto(`${url}/#/run/rollout?id=r1`);
    await page.getByRole('link', { name: 'Its group' }).click();
    await textsOf(page, '.columns h2 a').toEqual(['r0', 'r1']);
  });

  test('Back returns to the row that was opened', async () => {
    const { url, api } = await serve(folderBackend.newEnv());
    const records = Array.from({ length: 50 }, (_, index) => ({ id: `a${index}`, rollout_id: `r${index}` }));
    await (await api.createStore()).add(records, { flush: true });
    const { page } = await visit(`${url}/#/run/rollouts`);
    await page.getByRole('link', { name: 'r40' }).click();
    await textsOf(page, 'h1').toEqual(['Rollout r40']);
    await page.goBack();
    await textsOf(page, 'a:focus').toEqual(['r40']);
    await expect.poll(() => page.evaluate('scrollY')).toBeGreaterThan(0);
  });

  test('a group shows prompts that differ apart, and a filter sees a grade that came later', async () => {
    const { url, api } = await serve(folderBackend.newEnv());
    await (await api.createStore()).add(
      ['a', 'b'].flatMap((id) => [
        { id, rollout_id: id, problem_id: 'p', role: 'user', model_input_string: `Prompt ${id}` },
        { id: `${id}-grade`, rollout_id: id, sequence_order: 1, reward: 1 },
      ]),
      { flush: true },
    );
    const { page } = await visit(`${url}/#/run/group?problem=p`);
    await textsOf(page, '.columns .text').toEqual(['Prompt a', 'Prompt b']);
    await page.goto(`${url}/#/run?filter=reward>0`);
    await textsOf(page, '.rewards a').toEqual(['1', '1']);
  });

  test('says what is missing, and follows records on their way', async () => {
    const { url, api } = await serve(folderBackend.newEnv());
    const { page } = await visit(url);
    await textsOf(page, '.empty').toEqual([expect.stringContaining('rollout-store demo')]);
    await page.goto(`${url}/#/run`);
    await textsOf(page, '[role=alert]').toEqual([expect.stringContaining('no store named "run"')]);

    const store = await api.createStore();
    for (const content of ['first', 'second']) await store.add([{ id: 'a', rollout_id: 'r', content }]);
    await page.getByRole('button', { name: 'Try again' }).click();
    await textsOf(page, '.empty').toEqual([expect.stringContaining('2 records will show here')]);
    await page.getByRole('link', { name: 'Storage' }).click();
    await textsOf(page, '.stage strong').toEqual(['2', '0', '0', '0']);
    await store.flush();
    await textsOf(page, '.stage strong').toEqual(['0', '1', '0', '1']);
    await page.getByText('Rejected: 1 conflicting record').click();
    await textsOf(page, '.rejected code').toEqual(['a']);

    rmSync((await store.observe()).tables[0] as string, { recursive: true });
    await store.cleanup();
    await textsOf(page, '[role=alert]').toContainEqual(
      expect.stringContaining('1 damaged table, with positions 0 to 0'),
    );
    await page.keyboard.press('u');
    await textsOf(page, '.attention li').toEqual(['Rejected: 1 conflicting record']);
    await textsOf(page, '[role=alert]').toContainEqual(expect.stringContaining('1 damaged table'));
  });

  describeS3('a large reply', (backend) => {
    test('is followed to the bucket without the token, and its text is folded', async () => {
      const { url } = await serve(backend.newEnv(TOKENS));
      const store = await writerAt(url).createStore('run');
      await store.add([{ id: 'a', rollout_id: 'r', content: 'word '.repeat(MIB) }], { flush: true });
      const { page, requests } = await visit(`${url}/#/run/rollout?id=r`);
      await enterToken(page, TOKENS.ROLLOUT_READ_TOKEN);
      const shown = async () => (await page.locator('.text').innerText()).length;
      expect(await shown()).toBeLessThan(1000);
      await page.getByRole('button', { name: 'Show more' }).click();
      await expect.poll(shown).toBeGreaterThan(100_000);
      expect(requests.filter((request) => !request.url.startsWith(url))).toEqual([
        { url: expect.stringContaining('/transfers/replies/'), authorization: undefined },
      ]);
    });
  });
}
