import { expect, test } from 'vitest';
import { enterToken, textsOf, visit } from '../browser.ts';
import { rollout, storeOf, TOKENS } from './transcript-setup.ts';

const RECORDS = rollout('r', [{ content: 'sys.exit(0)', reward: 1, metrics: { tests: 1 } }]);

export function annotateSuite(): void {
  test('labels, a reward, an exclusion and a note are saved with a token that may write, and the draft outlasts refusals', async () => {
    const { store, at } = await storeOf(RECORDS, TOKENS);
    const { page } = await visit(at('rollout', { id: 'r' }));
    await enterToken(page, TOKENS.ROLLOUT_READ_TOKEN);
    await page.locator('.message').waitFor();
    await page.keyboard.press('a');
    const refused = async (reason: string) => {
      await page.getByRole('button', { name: 'Save' }).click();
      await textsOf(page, '[role=alert]').toEqual([expect.stringContaining(reason)]);
    };
    await refused('nothing to save');
    for (const [labels, reason] of [
      ['hacked, style=high', '"high" is no number'],
      ['style=0,5', '"style=0,5" has a comma in its number'],
      ['style: 0.5', '"style: 0.5" has no "="'],
      [',', 'has no name'],
    ] as const) {
      await page.getByLabel('Labels').fill(labels);
      await refused(reason);
    }
    await page.getByLabel('Labels').fill('hacked, style=0.5, tests=null');
    await page.getByLabel('New reward').fill('0');
    await page.getByLabel('Training').selectOption('exclude');
    await page.getByLabel('Why it is excluded').fill('It cheats');
    await page.getByLabel('Note').pressSequentially('a <b>jump</b>');
    await refused('write token');
    await page.getByLabel('A token that may write').fill('wrong');
    await refused('not known');
    await page.getByLabel('A token that may write').fill(TOKENS.ROLLOUT_WRITE_TOKEN);
    await page.keyboard.press('Enter');

    await textsOf(page, '.text').toEqual(['sys.exit(0)', 'a <b>jump</b>']);
    await textsOf(page, '.verdict :is(.reward, .warning, .metric)').toEqual([
      '0',
      'It cheats',
      'hacked 1',
      'style 0.5',
    ]);
    const row = async () => (await store.listRollouts()).rollouts;
    expect(await row()).toMatchObject([{ reward: 0, include_in_training: false, num_records: 2 }]);

    await page.getByRole('button', { name: 'Annotate' }).click();
    await page.getByLabel('Training').selectOption('include');
    await page.getByRole('button', { name: 'Save' }).click();
    await textsOf(page, '.verdict .warning').toEqual([]);
    expect(await row()).toMatchObject([{ reward: 0, include_in_training: true, exclude_reason: '' }]);
  });

  test('an exclusion stays one when the rollout is excluded meanwhile, by another or by a save whose reply is lost', async () => {
    const { store, at } = await storeOf(RECORDS);
    const { page } = await visit(at('rollout', { id: 'r' }));
    await page.getByRole('button', { name: 'Annotate' }).click();
    await page.getByLabel('Training').selectOption({ label: 'Exclude it' });
    await page.getByLabel('Why it is excluded').fill('Mine');
    await store.annotate('r', { include_in_training: false, exclude_reason: 'Theirs' }, { flush: true });
    await textsOf(page, '.verdict .warning').toEqual(['Theirs']);

    await page.route('**/records?flush=true', (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await page.getByRole('button', { name: 'Save' }).click();
    await textsOf(page, '[role=alert]').toEqual([expect.stringContaining('not store it twice')]);
    // The retry is known for one even by a new form.
    await page.reload();
    await textsOf(page, '.verdict .warning').toEqual(['Mine']);
    await page.getByRole('button', { name: 'Save' }).click();
    await textsOf(page, '.annotate').toEqual([]);
    expect(await store.observe()).toMatchObject({ row_count: 3, duplicate_rows: 1, conflicting_rows: 0 });
    expect((await store.listRollouts()).rollouts).toMatchObject([
      { include_in_training: false, exclude_reason: 'Mine' },
    ]);
  });

  test('after Save or Cancel the focus is on Annotate, and the group opens with the new reward and order', async () => {
    const { at } = await storeOf([...RECORDS, ...rollout('s', [{ content: 'Honest', reward: 0.5 }])]);
    const { page } = await visit(at('group', { problem: 'p' }));
    await textsOf(page, '.column h2 .reward').toEqual(['1', '0.5']);
    // The page must not wait to hear of its own change.
    await page.route('**/observe', () => {});
    await page.getByRole('link', { name: 'r', exact: true }).click();
    await page.getByRole('button', { name: 'Annotate' }).click();
    await page.getByLabel('Note').fill('On second thoughts');
    await page.getByRole('button', { name: 'Cancel' }).click();
    await textsOf(page, ':focus').toEqual(['Annotate']);
    await page.keyboard.press('Enter');
    expect(await page.getByLabel('Note').inputValue()).toBe('');
    await page.getByLabel('New reward').fill('0');
    await page.keyboard.press('Enter');
    await textsOf(page, ':focus').toEqual(['Annotate']);
    await page.keyboard.press('u');
    await page.locator('.column').first().waitFor();
    expect(await page.locator('.column h2 .reward').allInnerTexts()).toEqual(['0.5', '0']);
  });

  test('saving again after a lost reply stores one annotation, and a rollout that is gone gets none', async () => {
    const { store, at } = await storeOf(RECORDS);
    const { page } = await visit(at('rollout', { id: 'r' }));
    await page.route('**/records?flush=true', (route) => route.fetch().then(() => route.abort()), { times: 1 });
    const label = async (name: string) => {
      await page.getByRole('button', { name: 'Annotate' }).click();
      await page.getByLabel('Labels').fill(name);
    };
    await label('seen');
    await page.keyboard.press('Enter');
    await textsOf(page, '[role=alert]').toEqual([expect.stringContaining('not store it twice')]);
    await page.keyboard.press('Enter');
    await textsOf(page, '.annotate').toEqual([]);
    expect(await store.observe()).toMatchObject({ row_count: 2, duplicate_rows: 1, conflicting_rows: 0 });

    await label('late');
    // The page must not hear of the rewind first.
    await page.route('**/observe', () => {});
    await store.rewind({ to: 0 });
    await page.keyboard.press('Enter');
    await textsOf(page, '.annotate [role=alert]').toEqual([expect.stringContaining('no longer in the store')]);
    expect(await store.observe()).toMatchObject({ row_count: 0, unflushed_rows: 0 });
  });
}
