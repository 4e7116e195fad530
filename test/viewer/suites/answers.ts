import { expect, test } from 'vitest';
import { RolloutClient } from '../../../clients/typescript/client.ts';
import { raced } from '../../clients/raced.ts';
import { textsOf, visit } from '../browser.ts';
import { legendOf, pointAt, rollouts, visitRun } from '../run.ts';

export function answersSuite(): void {
  test('datasets that share a problem_id are kept apart in rankings, tables and curves', async () => {
    const others = Array.from({ length: 30 }, (_, n) => ({ problem_id: `q${n}`, dataset: 'a', reward: 0.25 }));
    const { page, open } = await visitRun(
      rollouts(2, (step) => [...others, { dataset: 'a', reward: step - 1 }, { dataset: 'b', reward: 2 - step }]),
      '/groups?step=2&sort=worst',
    );
    await textsOf(page, 'tr:first-child .name .id').toEqual(['p', 'b']);
    await page.keyboard.press(']');
    await textsOf(page, 'tr:last-child .name .id').toEqual(['p', 'a']);

    await open('/problem?id=p');
    await legendOf(page, 'Reward').toEqual(['Step 2', '1', '0']);
    await open('?by=problem_id');
    await textsOf(page, 'tr:nth-child(-n+2) .name .id').toEqual(['p', 'a', 'p', 'b']);
    await page.locator('.row-link').first().click();
    await legendOf(page, 'Reward').toEqual(['Step 2', '1']);
    await pointAt(page, 'Reward', 0);
    await legendOf(page, 'Reward').toEqual(['Step 1', '0']);
  });

  test('a ranking keeps groups with no finite reward, and marks a mean that leaves rewards out', async () => {
    const groups = { ungraded: [undefined], nan: [NaN, NaN], odd: [-Infinity, -Infinity, -Infinity, 1], plain: [0.5] };
    const { page } = await visitRun(
      rollouts(1, () =>
        Object.entries(groups).flatMap(([problem_id, all]) => all.map((reward) => ({ problem_id, reward }))),
      ),
      '/groups?step=1&sort=best',
    );
    await textsOf(page, '.row-link').toEqual(['odd', 'plain', 'nan', 'ungraded']);
    await textsOf(page, 'td.number').toEqual(['1\n3 not finite', '0.5', '–\n2 not finite', '–\n1 ungraded']);
    await textsOf(page, '.not-finite').toEqual(['-Infinity', '-Infinity', '-Infinity', 'NaN', 'NaN']);
    await page.getByRole('link', { name: 'Worst first' }).click();
    await textsOf(page, '.row-link').toEqual(['plain', 'odd', 'nan', 'ungraded']);
  });

  test('a group shows all its rollouts, and one that is under way is not in its mean', async () => {
    const { page, open } = await visitRun(
      rollouts(1, () => [
        { content: 'a', reward: 1 },
        { content: 'b', reward: 0, include_in_training: false },
        { content: 'c', reward: 0.5 },
        { content: 'd', reward: 9, done: false },
      ]),
      '',
    );
    for (const sort of ['added', 'best']) {
      await open(`/groups?step=1&sort=${sort}`);
      await textsOf(page, '.rewards a').toEqual(['1', '0', '0.5', 'under way']);
      await textsOf(page, 'td.number').toEqual(['0.5\n1 under way']);
    }
    await page.locator('.row-link').click();
    await textsOf(page, '.column h2 .id').toEqual(['s1-0', 's1-2', 's1-1', 's1-3']);
    await textsOf(page, '.heading .facts dd').toEqual(['1', '4', '0.5']);
    await open('/rollouts');
    await textsOf(page, 'td.ending').toEqual(['', 'excluded', '', 'under way']);
    await open('/rollout?id=s1-3');
    await textsOf(page, '.verdict dd').toContain('under way');
  });

  test('a group_id over two steps is listed and ranked whole, as its page shows it', async () => {
    const { page, open } = await visitRun(
      [
        ...rollouts(2, (step) => ({ group_id: 'wide', reward: step === 1 ? 0.1 : 0.9 })),
        { rollout_id: 'a', group_id: 'narrow', step: 1, reward: 0.3 },
        { rollout_id: 'b', step: 1, reward: 0.4 },
      ],
      '',
    );
    for (const [query, means] of [
      ['filter=step<2', ['0.5', '0.3', '0.4']],
      ['step=1&sort=best', ['0.5', '0.4', '0.3']],
      ['step=1', ['0.5', '0.3', '0.4']],
      ['step=1&sort=worst', ['0.3', '0.4', '0.5']],
    ] as const) {
      await open(`/groups?${query}`);
      await textsOf(page, 'td.number').toEqual(means);
    }
    await page.locator('.row-link').last().click();
    await textsOf(page, '.heading .facts dd').toEqual(['1, 2', '2', '0.5']);
  });

  test('a problem is shown by its text, and not by a reply', async () => {
    const [hash, question] = ['9f86d081884c7d65', 'What is 2 + 2?'];
    const records = [
      { rollout_id: 'r', problem_id: hash, step: 1, role: 'system', content: 'Be brief.' },
      { rollout_id: 'r', role: 'user', content: question },
      { rollout_id: 'r', content: '4', reward: 1 },
      { rollout_id: 'bare', problem_id: 'unasked', step: 2, content: 'A reply', reward: 0 },
    ];
    const { page, client, open } = await visitRun(records, '');
    await (await client.createStore('other')).add(records, { flush: true });
    for (const [path, selector, texts] of [
      ['/groups?step=1', '.name .excerpt, .name small', [question, hash]],
      ['?by=problem_id', '.row-link', [question, 'unasked']],
      ['/rollouts', '.name small', [question, 'unasked']],
      ['?vs=other&by=difference', '.row-link', [question, 'unasked']],
      [`/problem?id=${hash}`, 'hgroup > *', [question, `Problem ${hash}`]],
      [`/group?step=1&problem=${hash}`, 'hgroup > *', [question, `Group ${hash}`]],
      ['/rollout?id=r', '.verdict .problem', [question]],
    ] as const) {
      await open(path);
      await textsOf(page, selector).toEqual(texts);
    }
  });

  test('a problem does not take the text of another that has its id', async () => {
    const asked = (step: number) => ({ role: 'user', content: `Question ${step}`, reward: 1 });
    const records = rollouts(3, (step) => ({ ...asked(step), dataset: step < 3 ? 'a' : undefined }));
    const { page, open } = await visitRun(records, '/group?step=2&dataset=a&problem=p');
    await textsOf(page, 'h1').toEqual(['Question 2']);
    await open('?by=problem_id');
    await expect
      .poll(async () => (await page.locator('.row-link').allInnerTexts()).sort())
      .toEqual(['Question 1', 'Question 3']);
  });

  test('turns with no sequence_order are read as they came, with their grades between them', async () => {
    const said = [
      { id: 'z', role: 'user', content: 'One' },
      { id: 'y', content: 'Two' },
      { id: 'x', reward: 0, rationale: 'Not yet' },
      { id: 'b', role: 'tool', content: 'Three' },
      { id: 'a', reward: 1 },
    ];
    const { page } = await visitRun(
      said.map((one) => ({ ...one, rollout_id: 'r' })),
      '/rollout?id=r',
    );
    await expect
      .poll(() => page.locator('.message .role').allTextContents())
      .toEqual(['user', 'assistant', 'grade', 'tool', 'grade']);
  });

  test('fenced records are counted and listed', async () => {
    const { url } = await raced();
    await new RolloutClient({ url }).store('run').flush();
    const { page } = await visit(`${url}/#/run`);
    await page.getByRole('link', { name: 'Rejected: 1 fenced record' }).click();
    await page.locator('.rejected summary').click();
    await textsOf(page, '.rejected code').toEqual(['late']);
  });

  test('a run that logs no stop reasons is not drawn as never truncated', async () => {
    const { page } = await visitRun(
      rollouts(2, () => [
        { dataset: 'a', reward: 1, stop_reason: 'length' },
        { dataset: 'b', reward: 0 },
      ]),
      '?split=dataset',
    );
    await legendOf(page, 'Reward').toEqual(['Step 2', '1', '0']);
    await legendOf(page, 'Truncated').toEqual(['Step 2', '100%']);
  });

  test('a run with no steps has its metrics in the table, beside those of a run that it is compared with', async () => {
    const records = [0, 1].map((n) => ({ rollout_id: `r${n}`, reward: n, metrics: { format: n / 2 } }));
    const { page, client, open } = await visitRun(records, '');
    await textsOf(page, '.dense th:nth-last-child(-n+2)').toEqual(['Flat', 'format']);
    await textsOf(page, '.dense td:last-child').toEqual(['0.25']);
    await (await client.createStore('other')).add(records.slice(1), { flush: true });
    await open('?vs=other');
    await textsOf(page, '.dense :is(td small, td:last-child)').toEqual(['run', '0.25', 'other', '0.5']);
  });

  test("lists show no terminal's codes, unless a search is for one", async () => {
    const { page, open } = await visitRun([{ rollout_id: 'r', content: '\x1b[31mFAILED\x1b[0m test\x07' }], '/groups');
    await textsOf(page, '.excerpt').toEqual(['FAILED test␇']);
    await open('/search?q=FAILED');
    await textsOf(page, '.excerpt:has(mark)').toEqual(['FAILED test␇']);
    await open('/search?q=31m');
    await textsOf(page, '.excerpt').toEqual(['␛[31mFAILED␛[0m test␇']);
  });

  test('lists tell apart long ids, close rewards and versions', async () => {
    const long = 'a/very/long/path/'.repeat(6);
    const { page, open } = await visitRun(
      rollouts(1, () => [
        { problem_id: `${long}1`, reward: 0.9996, policy_version: '10' },
        { problem_id: `${long}2`, reward: 1, policy_version: '9' },
      ]),
      '/groups?step=1',
    );
    await textsOf(page, '.rewards a').toEqual(['0.9996', '1']);
    const [box, text] = await Promise.all(
      ['.id', '.id bdi'].map((selector) => page.locator(selector).first().boundingBox()),
    );
    expect(Number(text?.x)).toBeLessThan(Number(box?.x));
    expect(Number(text?.x) + Number(text?.width)).toBeCloseTo(Number(box?.x) + Number(box?.width), 0);

    await open('?by=policy_version');
    await textsOf(page, '.row-link').toEqual(['9', '10']);
    await open('/rollouts?sort_by=policy_version');
    await textsOf(page, 'td:last-child').toEqual(['9', '10']);
  });
}
