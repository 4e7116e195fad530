import type { Page } from 'playwright-core';
import { expect, test } from 'vitest';
import type { NewRecord } from '../../../clients/typescript/outgoing.ts';
import { textsOf, visit } from '../browser.ts';
import { paramsOf } from '../run.ts';
import { rollout, storeOf } from './transcript-setup.ts';

/** A message whose text is its id. */
const said = (id: string, role: string, parent_id?: string, rest: Partial<NewRecord> = {}) => ({
  id,
  role,
  content: id,
  parent_id,
  ...rest,
});
const link = (relation: string, target_id: string) => ({ relationships: [{ relation, target_id }] });
const tokens = (input_tokens: number[], output_tokens: number[]) => ({ input_tokens, output_tokens });
const reads = (page: Page) => expect.poll(async () => (await page.locator('.message .text').allInnerTexts()).join(' '));
const partings = (page: Page) =>
  expect.poll(async () =>
    (await page.locator('.break').allInnerTexts()).map((text) => text.match(/\d+|\w+put/g)?.join(' ')),
  );

const EPISODE = rollout('r', [
  said('task', 'user'),
  said('left', 'assistant', 'task'),
  said('right', 'assistant', 'task'),
  said('brief', 'system', undefined, link('opens', 'r')),
  said('result', 'tool', 'right'),
  said('report', 'assistant', 'brief'),
  said('answer', 'assistant', 'result'),
  said('poor', 'grader', 'left'),
  { parent_id: 'task', ref_logprobs: [-1] },
  said('verdict', 'grader', undefined, { reward: 1 }),
]);

export function episodesSuite(): void {
  test('one conversation is shown at a time, a fork switches, and the URL holds the choice', async () => {
    const { at } = await storeOf(EPISODE);
    const { page } = await visit(at('rollout', { id: 'r' }));
    await reads(page).toBe('task left poor verdict');
    await textsOf(page, 'option').toEqual([
      'Conversation 1 of 3: 2 messages',
      'Conversation 2 of 3: 4 messages, forks after 1',
      'Conversation 3 of 3: 2 messages',
    ]);
    await page.getByRole('navigation', { name: 'Fork' }).getByRole('link', { name: '2' }).click();
    await reads(page).toBe('task right result answer verdict');
    await page.getByLabel('Conversation').selectOption({ index: 2 });
    await paramsOf(page).toMatchObject({ branch: 'brief' });
    await page.reload();
    await reads(page).toBe('brief report verdict');

    await page.getByRole('link', { name: 'Its group' }).click();
    await reads(page).toBe('task left poor verdict');
    await page.getByRole('link', { name: '2 more conversations' }).click();
    await reads(page).toBe('task right result answer verdict');
  });

  test('a link and find lead to a message on any branch, and a shared message keeps the branch', async () => {
    const { at } = await storeOf(EPISODE);
    const { page } = await visit(at('rollout', { id: 'r', branch: 'brief', at: 'answer' }));
    await textsOf(page, '.message:focus .text').toEqual(['answer']);
    await page.getByRole('link', { name: 'user', exact: true }).click();
    await textsOf(page, '.message:focus .text').toEqual(['task']);
    await reads(page).toBe('task right result answer verdict');
    await page.goto(at('rollout', { id: 'r', branch: 'unheard', find: 'po' }));
    await textsOf(page, '.message:focus .text').toEqual(['report']);
    await page.keyboard.press('n');
    await textsOf(page, '.message:focus .text').toEqual(['poor']);
    await page.getByLabel('Conversation').selectOption({ index: 1 });
    await reads(page).toBe('task right result answer verdict');
  });

  test('the pages of a long branch stay on it', async () => {
    const long = Array.from({ length: 52 }, (_, n) => said(`m${n}`, 'user', n > 0 ? `m${n - 1}` : 'task'));
    const { at } = await storeOf(rollout('r', [said('task', 'user'), said('short', 'user', 'task'), ...long]));
    const { page } = await visit(at('rollout', { id: 'r', at: 'm3' }));
    await page.getByRole('link', { name: 'Next' }).first().click();
    await reads(page).toBe('m49 m50 m51');
  });

  test.each([
    [
      'parents',
      [
        tokens([1, 2], [3, 4]),
        { parent_id: 'r-0', ...tokens([5], [6, 7]) },
        { parent_id: 'r-0', ...link('follows', 'r-1'), ...tokens([5, 6, 9], [8]) },
      ],
    ],
    ['whole prompts', [tokens([1, 2], [3, 4]), tokens([1, 2, 3, 4, 5], [6, 7]), tokens([1, 2, 3, 4, 5, 6, 9], [8])]],
    [
      'single lists',
      [{ role: 'user', input_tokens: [1, 2, 3, 4, 5] }, { output_tokens: [6, 7] }, tokens([1, 2, 3, 4, 5, 6, 9], [8])],
    ],
  ])('a broken context is marked, with the token at which it parts, among %s', async (_, turns) => {
    const { at } = await storeOf(rollout('r', [...turns, { role: 'tool', input_tokens: [10] }]));
    const { page } = await visit(at('rollout', { id: 'r' }));
    await partings(page).toEqual(['6 7 output 1']);
    await textsOf(page, '.signposts').toEqual(['The context broke 1 time']);
    expect(await page.locator('.break + .message .role').getAttribute('href')).toContain('at=r-2');
    await page.locator('.break a').click();
    await paramsOf(page).toMatchObject({ at: 'r-1' });
  });

  test('choices are no break, and one sequence fetches no tokens and shows no signposts', async () => {
    const choices = ['a', 'b'].map((id) => said(id, 'assistant', 'first', tokens([3], [4])));
    const { at } = await storeOf([
      ...rollout('one', [tokens([1], [2]), tokens([1, 2, 3], [4])]),
      ...rollout('r', [
        said('first', 'assistant', undefined, tokens([1], [2])),
        ...choices,
        // Its prompt starts with both, and the trace takes the last of equal ones.
        said('c', 'assistant', undefined, { ...link('follows', 'a'), ...tokens([1, 2, 3, 4, 5], [6]) }),
        said('d', 'assistant', undefined, tokens([1, 2, 9], [6])),
      ]),
    ]);
    const { page, requests } = await visit(at('rollout', { id: 'one' }));
    await textsOf(page, '.message').toHaveLength(2);
    expect(await page.locator('.signposts, .fork, .break').count()).toBe(0);
    expect(requests.filter(({ url }) => /[=C]input_tokens/.test(url))).toEqual([]);
    await page.goto(at('rollout', { id: 'r' }));
    await partings(page).toEqual(['2 6 input 2']);
    await reads(page).toBe('first a c d');
    expect(requests.filter(({ url }) => /[=C]input_tokens/.test(url))).toHaveLength(1);
  });

  test('with too many tokens to read, it says so and marks the breaks that records declare', async () => {
    const huge = { ...tokens([7], [8]), num_input_tokens: 20_000_000, ...link('follows', 'r-0') };
    const { at } = await storeOf(rollout('r', [tokens([1], [2]), huge]));
    const { page } = await visit(at('rollout', { id: 'r' }));
    await textsOf(page, '[role=alert]').toEqual([expect.stringContaining('too many')]);
    await textsOf(page, '.break').toEqual(['The context broke here.']);
  });

  test('a bad parent is named on its message', async () => {
    const { at } = await storeOf(
      rollout('r', [
        said('fine', 'user'),
        said('lost', 'assistant', 'gone'),
        said('hen', 'assistant', 'egg'),
        said('egg', 'assistant', 'hen'),
        said('judge', 'grader'),
        said('judged', 'assistant', 'judge'),
        said('astray', 'assistant', 'fine', link('follows', 'gone')),
        { id: 'numbers', role: 'grader', parent_id: 'gone', advantages: [1] },
      ]),
    );
    const { page } = await visit(at('rollout', { id: 'r' }));
    await page.getByRole('link', { name: '5 records with a bad parent' }).click();
    await textsOf(page, '.message:focus .text').toEqual(['lost']);
    for (const [id, fault] of Object.entries({
      hen: 'Its parent_id is "egg", which leads into a circle.',
      judged: `Its parent_id is "judge", which is a grader's record.`,
      astray: 'It follows "gone", which is no record of this rollout.',
      numbers: 'Its parent_id is "gone", which is no record of this rollout.',
    })) {
      await page.goto(at('rollout', { id: 'r', at: id }));
      await textsOf(page, '.message:focus .warning').toEqual([fault]);
    }
  });
}
