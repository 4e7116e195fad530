import { expect, test } from 'vitest';
import { barChart } from '../../../clients/cli/demo/bar-chart.ts';
import { textsOf, visit } from '../browser.ts';
import { isInView, lines, rollout, storeOf } from './transcript-setup.ts';

const image = { role: 'user', artifact_type: 'image', binary_payload: barChart([1, 2, 3]) };
const calling = (args: object) => ({
  metadata: { tool_calls: [{ function: { name: 'f', arguments: JSON.stringify(args) } }] },
});

export function readingSuite(): void {
  test('a search hit is found on any page, unfolded, marked and in view, wherever the API finds it', async () => {
    const needle = 'exit("a\\b")';
    const { at } = await storeOf(
      rollout('r', [
        ...lines(60),
        { content: `${'A long line.\n'.repeat(20_000)}${needle} The end.` },
        calling({ edits: [{ code: `import sys\n${needle}` }] }),
        { content: 'Beside content', model_output_string: needle },
        { role: 'grader', exclude_reason: needle },
      ]),
    );
    const { page } = await visit(at('rollout', { id: 'r', find: needle }));
    await textsOf(page, '.transcript mark').toEqual(Array(4).fill(needle));
    await isInView(page, '[aria-current=true] mark').toBe(true);
    await textsOf(page, '.find [role=status]').toEqual(['1 of 4 messages']);
    await page.keyboard.press('n');
    await textsOf(page, '.message:focus .argument .muted').toEqual(['edits[0].code']);

    await page.goto(at('rollout', { id: 'r', find: '(?i)BESIDE \\w+', regex: '1' }));
    await textsOf(page, '.transcript mark').toEqual(['Beside content']);
    await page.keyboard.press('/');
    await page.getByLabel('Find in this rollout').fill('(');
    await page.keyboard.press('Enter');
    await textsOf(page, '[role=alert]').toEqual([expect.stringContaining('matches')]);
  });

  test('a linked message stays in view while the images above it load', async () => {
    const { at } = await storeOf(rollout('r', [...Array(8).fill(image), ...lines(30)]));
    const { page } = await visit('about:blank');
    let release = () => {};
    const released = new Promise<void>((resolve) => (release = resolve));
    await page.route('**/blob?*', (route) => released.then(() => route.continue()));
    await page.goto(at('rollout', { id: 'r', at: 'r-8' }));
    await page.locator('.message:focus').waitFor();
    // Safari has no scroll anchoring.
    await page.evaluate(`document.documentElement.style.overflowAnchor = 'none'`);
    release();
    await expect
      .poll(() => page.evaluate(`[...document.images].filter((one) => one.naturalHeight === 120).length`))
      .toBe(8);
    await isInView(page, '.message:focus').toBe(true);
  });

  test('a late grade comes last and reads as a grade, and one that does not count says so', async () => {
    const turns = [{ role: 'system', content: 'Be brief.' }, { content: 'Yes.' }];
    const { store, at } = await storeOf([
      ...rollout('r', turns),
      ...rollout('s', [{ content: 'a' }, { content: 'b', reward: 1 }]),
    ]);
    await store.add(
      ['r', 's'].map((rollout_id) => ({ id: `a-${rollout_id}`, rollout_id, reward: 0.9996 })),
      { flush: true },
    );
    const { page } = await visit(at('rollout', { id: 'r' }));
    await textsOf(page, '.role').toEqual(['system', 'assistant', 'grade']);
    await textsOf(page, '.verdict .reward, .message dd, .warning').toEqual(['0.9996', '0.9996']);
    await page.goto(at('rollout', { id: 's' }));
    await textsOf(page, '.verdict .reward, .message:last-child .warning').toEqual([
      '1',
      expect.stringContaining('does not count'),
    ]);
  });

  test('text and numbers in arguments look different, and terminal codes become colours and hide nothing', async () => {
    const content = '\x1b[1;31mFAILED\x1b(B\x1b[m\x1b[K a \x1b[8mhidden\x1b[0m \x07\x1b[\nrest';
    const { at } = await storeOf(
      rollout('r', [calling({ a: '456', b: 456, c: '', d: null }), { role: 'tool', content }]),
    );
    const { page } = await visit(at('rollout', { id: 'r' }));
    await textsOf(page, '.argument q').toEqual(['456', '']);
    await textsOf(page, '.literal .text').toEqual(['456', 'null']);
    await textsOf(page, '[data-role=tool] .text').toEqual(['FAILED a hidden ␇␛[\nrest']);
    await textsOf(page, '.ansi-red.ansi-bold').toEqual(['FAILED']);
    await page.goto(at('rollout', { id: 'r', find: '[1;31m' }));
    await textsOf(page, 'mark').toEqual(['[1;31m']);
  });

  test('text is found and marked as it is shown, where colour codes lie inside it', async () => {
    const coloured = '\x1b[1;31mFAILED\x1b(B\x1b[m test_\x1b[32ma\x1b[0m';
    const { at } = await storeOf(
      rollout('r', [
        { role: 'tool', content: coloured },
        calling({ output: coloured }),
        { content: 'Beside content', model_output_string: coloured },
        { role: 'grader', exclude_reason: coloured },
        { content: 'FAILED \x1b[ test_a' },
      ]),
    );
    const { page } = await visit('about:blank');
    for (const [q, regex] of [
      ['FAILED test_a', ''],
      ['^FAILED \\w+$', '1'],
    ] as const) {
      await page.goto(at('search', { q, regex }));
      await textsOf(page, '.excerpt mark').toEqual(['FAILED test_a']);
      await page.locator('.row-link').click();
      await textsOf(page, '.find [role=status]').toEqual(['1 of 4 messages']);
      await textsOf(page, '.transcript mark').toEqual(Array(4).fill('FAILED test_a'));
    }
  });

  test('"Show more" keeps the focus', async () => {
    const { at } = await storeOf(rollout('r', lines(1, 'word '.repeat(1000))));
    const { page } = await visit(at('rollout', { id: 'r' }));
    await page.getByRole('button', { name: 'Show more' }).press('Enter');
    await textsOf(page, 'button:focus').toEqual(['Fold']);
    await page.keyboard.press('Enter');
    await textsOf(page, 'button:focus').toEqual([expect.stringContaining('Show more')]);
  });

  test('an image is enlarged, and a payload downloads with an extension that fits its bytes', async () => {
    const { at } = await storeOf(
      rollout('r', [
        image,
        { id: 'setup.exe', binary_payload: new Uint8Array([77, 90, 0]) },
        { id: 'page', content_type: 'text/html', binary_payload: Buffer.from('<script></script>') },
        { id: 'log.json', content_type: 'application/json', binary_payload: Buffer.from('{}') },
      ]),
    );
    const { page } = await visit(at('rollout', { id: 'r' }));
    await page.getByAltText('The payload of r-0').click();
    await expect.poll(async () => (await page.locator('dialog img').boundingBox())?.width).toBeGreaterThan(1000);
    await page.keyboard.press('Escape');
    await textsOf(page, 'dialog').toEqual([]);
    for (const [nth, name] of ['r-0.png', 'setup.exe.bin', 'page.txt', 'log.json'].entries()) {
      const download = page.waitForEvent('download');
      await page.getByRole('button', { name: 'Download' }).nth(nth).click();
      expect((await download).suggestedFilename()).toBe(name);
    }
  });
}
