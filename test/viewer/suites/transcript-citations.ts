import type { Page } from 'playwright-core';
import { expect, test } from 'vitest';
import { textsOf, visit } from '../browser.ts';
import { paramsOf } from '../run.ts';
import { isInView, lines, rollout, storeOf } from './transcript-setup.ts';

const finding = (content: string, ...cited: string[]) => ({
  content,
  metrics: { hacked: 1 },
  relationships: cited.map((target_id) => ({ relation: 'cites', target_id })),
});
const follow = (page: Page, name: string) =>
  page.getByRole('navigation', { name: 'Citations' }).getByRole('link', { name }).click();
const TARGET = '.message[aria-current=true]:focus';

export function citationsSuite(): void {
  test("a scan's reason opens the transcript, and a citation leads to its message on any page, unfolded", async () => {
    const long = { role: 'tool', content: `${'A line.\n'.repeat(300)}The end.` };
    const attached = { role: 'grader', parent_id: 'r-0', ref_logprobs: [-1] };
    const { store, at } = await storeOf(
      rollout('r', [...lines(30), { content: 'Near' }, ...lines(30), long, attached]),
    );
    await store.annotate('r', finding('It <b>exits</b>.', 'r-30', 'r-61', 'r-30', 'r-62', 'gone'), { flush: true });
    const { page } = await visit(at('rollout', { id: 'r' }));
    await textsOf(page, '.message:first-child :is(.text, .citations a, .metric)').toEqual([
      'It <b>exits</b>.',
      'message 31 (assistant)',
      'message 62 (tool)',
      'a record (grader)',
      'hacked 1',
    ]);
    await textsOf(page, '.citations .warning').toEqual([expect.stringMatching(/^gone.*no record of this rollout/s)]);
    for (const _ of ['from elsewhere', 'once more']) {
      await follow(page, 'message 31');
      await textsOf(page, `${TARGET} :is(.cited, .text)`).toEqual(['cited', 'Near']);
      await isInView(page, TARGET).toBe(true);
    }
    await follow(page, 'message 62');
    await textsOf(page, `${TARGET} .text`).toEqual([long.content]);
    await page.goBack();
    await follow(page, 'a record');
    await textsOf(page, `${TARGET} .role`).toEqual(['attached']);
  });

  test('a citation leads into another conversation, and an answer that was replaced comes last', async () => {
    const reply = (content: string, parent_id = 'r-0') => ({ content, parent_id });
    const { store, at } = await storeOf(
      rollout('r', [{ role: 'user', content: 'task' }, reply('left'), reply('right'), reply('on', 'r-1')]),
    );
    await store.annotate('r', finding('why', 'r-2', 'r-1'), { flush: true });
    const { page } = await visit(at('rollout', { id: 'r' }));
    await follow(page, 'message 4');
    await textsOf(page, '.text').toEqual(['why', 'task', 'right']);
    await textsOf(page, `${TARGET} .text`).toEqual(['right']);
    await follow(page, 'message 2');
    await textsOf(page, `${TARGET} .text`).toEqual(['left']);
    await store.annotate('r', { content: 'no', metrics: { hacked: 0 } }, { flush: true });
    await page.reload();
    await textsOf(page, '.text').toEqual(['task', 'left', 'on', 'why', 'no']);
  });

  test('side by side, a citation leads to its column or the shared prompt, or else to its rollout', async () => {
    const member = (id: string) =>
      rollout(id, [{ role: 'user', content: 'Add.' }, ...lines(40), { content: `${id} ends` }]);
    const { store, at } = await storeOf([...member('a'), ...member('b')]);
    await store.annotate('b', finding('It exits.', 'b-0', 'b-30', 'b-41'), { flush: true });
    const { page } = await visit(at('group', { problem: 'p' }));
    await textsOf(page, '.column .message:first-child .text').toEqual(['Words.', 'It exits.']);
    await follow(page, 'message 42');
    await textsOf(page, `.column ${TARGET} .text`).toEqual(['b ends']);
    await isInView(page, TARGET).toBe(true);
    await follow(page, 'message 1 (user)');
    await textsOf(page, `.shared ${TARGET} .text`).toEqual(['Add.']);
    await follow(page, 'message 31');
    await paramsOf(page).toEqual({ id: 'b', at: 'b-30' });
    await isInView(page, TARGET).toBe(true);
  });
}
