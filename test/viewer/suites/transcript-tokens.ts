import type { Page } from 'playwright-core';
import { expect, test } from 'vitest';
import { Vocabulary } from '../../../clients/cli/demo/vocabulary.ts';
import { textsOf, visit } from '../browser.ts';
import { rollout, storeOf } from './transcript-setup.ts';

const openTokens = (page: Page) => page.getByRole('button', { name: /\d tokens$/ }).click();
const chosen = (page: Page) =>
  expect.poll(async () => (await page.locator('.token-facts').innerText()).replace(/\s+/g, ' '));
const levels = async (page: Page) =>
  page
    .locator('.token-text span')
    .evaluateAll((spans) => spans.map((span) => Number(span.style.getPropertyValue('--level'))));

export function tokensSuite(): void {
  test('every logprob is drawn, and NaN, -Infinity and null are told apart', async () => {
    const output_logprobs = [-0.1, -0.2, Number.NaN, -7.5, Number.NEGATIVE_INFINITY, -0.3, null];
    const { at } = await storeOf(rollout('r', [{ output_tokens: [10, 11, 12, 13, 14, 15, 16], output_logprobs }]));
    const { page } = await visit(at('rollout', { id: 'r' }));
    await openTokens(page);
    await textsOf(page, '.token-text .odd').toEqual(['12', '14', '16']);
    await textsOf(page, '.tokens').toEqual([
      expect.stringMatching(/1 NaN, 1 -Infinity, 1 null.*rollout-store tokenizer run/s),
    ]);
    await textsOf(page, '.least-likely button').toEqual(['14 -Infinity', '13 -7.5', '15 -0.3', '11 -0.2', '10 -0.1']);
    expect((await levels(page))[3]).toBe(1);
    expect(await page.locator('.strip .below').nth(3).getAttribute('height')).toBe('100');
    await page.getByRole('slider').focus();
    for (const reads of ['-0.2', 'NaN', '-7.5', '-Infinity', '-0.3', 'null']) {
      await page.keyboard.press('ArrowRight');
      await chosen(page).toContain(`Logprob ${reads}`);
    }
  });

  test('the least likely of 8,000 tokens is named, and reached by pointer and by keyboard', async () => {
    const output_tokens = Array.from({ length: 8000 }, (_, n) => 100_000 + n);
    const output_logprobs = output_tokens.map((_, n) => ({ 6543: -9, 17: -8 })[n] ?? -0.1);
    const { at } = await storeOf(rollout('r', [{ output_tokens, output_logprobs }]));
    const { page } = await visit(at('rollout', { id: 'r' }));
    await openTokens(page);
    await page.getByRole('button', { name: '106543 -9' }).click();
    await chosen(page).toContain('Token 6,543 Id 106543');
    const [token, box] = await Promise.all(['.chosen', '.token-text'].map((one) => page.locator(one).boundingBox()));
    expect(Number(token?.y) - Number(box?.y)).toBeGreaterThan(0);
    expect(Number(token?.y) - Number(box?.y)).toBeLessThan(Number(box?.height));
    for (const [key, reads] of [
      ['l', 'Token 17 '],
      ['End', 'Token 7,999 '],
      ['l', 'Token 6,543 '],
      ['Home', 'Token 0 '],
    ] as const) {
      await page.keyboard.press(key);
      await chosen(page).toContain(reads);
    }
    await page.locator('.strip .below[height="100"]').click();
    await chosen(page).toContain('Token 6,543 ');
    expect(await page.locator('*').count()).toBeLessThan(3000);
  });

  test('with a tokenizer, input and output read as text, with split characters whole and the mask shown', async () => {
    const [vocabulary, prompt, reply] = [new Vocabulary(), 'Say <b>it</b>', 'Done ✓ 好😀 now'];
    const [input_tokens, output_tokens] = [vocabulary.encode(prompt), [...vocabulary.encode(reply), 999_999]];
    const all = [...input_tokens, ...output_tokens];
    const { store, at } = await storeOf(
      rollout('r', [
        {
          input_tokens,
          output_tokens,
          // The second byte of the tick.
          output_logprobs: output_tokens.map((_, n) => (n === 3 ? -4 : -0.03)),
          loss_mask: all.map((_, n) => n > input_tokens.length),
          advantages: output_tokens.map((_, n) => [0, 2][n] ?? -1),
        },
      ]),
    );
    await store.setTokenizer(JSON.stringify(vocabulary));
    const { page } = await visit(at('rollout', { id: 'r' }));
    await openTokens(page);
    const pieces = () => page.locator('.token-text span').allTextContents();
    await expect.poll(pieces).toEqual(['Done', ' ', '✓', ' ', '好', '😀', ' now', '999999']);
    await textsOf(page, '.token-text .masked').toEqual(['Done']);
    await textsOf(page, '.tokens .warning').toEqual([expect.stringContaining('1 of the ids')]);
    expect((await levels(page)).slice(1, 4)).toEqual([0.01, 1, 0.01]);
    await page.locator('.least-likely button').first().click();
    await chosen(page).toContain('Token 3 Text "✓" part 2 of 3 Id 156');
    await page.getByRole('button', { name: 'Advantage' }).click();
    await expect.poll(async () => (await levels(page)).slice(0, 3)).toEqual([0, 1, 0.5]);
    expect(await page.locator('.token-text .above').count()).toBe(1);

    await page.getByRole('button', { name: /^Input/ }).click();
    await textsOf(page, '.token-text').toEqual([prompt]);
    await textsOf(page, '.token-text span:not(.masked)').toEqual([]);
    await page.getByRole('button', { name: 'Ids' }).click();
    await expect.poll(pieces).toEqual(input_tokens.map(String));
  });

  test('`l` begins at the least likely token wherever the cursor is, and `L` walks back', async () => {
    const { at } = await storeOf(rollout('r', [{ output_tokens: [10, 11, 12], output_logprobs: [-1, -3, -0.5] }]));
    const { page } = await visit(at('rollout', { id: 'r' }));
    await openTokens(page);
    await page.getByRole('slider').focus();
    for (const [key, logprob] of [
      ['l', -3],
      ['l', -1],
      ['l', -0.5],
      ['l', -3],
      ['L', -0.5],
      ['Home', -1],
      ['l', -3],
    ] as const) {
      await page.keyboard.press(key);
      await chosen(page).toContain(`Logprob ${logprob} `);
    }
  });

  test("a masked token's placeholder is not among the least likely, and sets no scale", async () => {
    const { at } = await storeOf(
      rollout('r', [
        {
          input_tokens: [1, 2],
          input_logprobs: [-9999, -4],
          output_tokens: [10, 11, 12, 13],
          output_logprobs: [-9999, -2, -1.5, -1],
          ref_logprobs: [-1, -1, -9999, -1],
          loss_mask: [0, 0, 0, 1, 0, 1].map(Boolean),
        },
      ]),
    );
    const { page } = await visit(at('rollout', { id: 'r' }));
    await openTokens(page);
    await textsOf(page, '.least-likely button').toEqual(['11 -2', '13 -1']);
    await textsOf(page, '.strip small').toEqual(['0', '-2']);
    await chosen(page).toMatch(/Logprob -9,?999/);
    await page.getByRole('button', { name: 'Logprob − ref' }).click();
    await textsOf(page, '.strip small').toEqual(['1', '-1']);
    await textsOf(page, '.token-text .odd').toEqual([]);
    await page.getByRole('button', { name: /^Input/ }).click();
    await textsOf(page, '.least-likely button').toEqual(['2 -4']);
    await textsOf(page, '.tokens > .facts dd').toEqual(['-4', '0 of 2']);
  });

  test('a character whose tokens would lie on two pages is on one', async () => {
    const vocabulary = new Vocabulary();
    const { store, at } = await storeOf(rollout('r', [{ output_tokens: vocabulary.encode(`${'.'.repeat(1998)}😀!`) }]));
    await store.setTokenizer(JSON.stringify(vocabulary));
    const { page } = await visit(at('rollout', { id: 'r' }));
    await openTokens(page);
    const shows = () => expect.poll(() => page.locator('.token-text').textContent());
    await shows().toBe('.'.repeat(1998));
    await page.getByRole('button', { name: 'Later' }).click();
    await shows().toBe('😀!');
    await textsOf(page, '.tokens .pager span').toEqual(['Tokens 1,998–2,002 of 2,003']);
    await page.keyboard.press('ArrowRight');
    await chosen(page).toContain('Token 1,999 Text "😀" part 2 of 4');
    await page.getByRole('button', { name: 'Earlier' }).click();
    await shows().toBe('.'.repeat(1998));
  });

  test('a tokenizer that cannot be used says so and leaves the ids, and its replacement is picked up', async () => {
    const { store, at } = await storeOf(rollout('r', [{ output_tokens: [0, 1, 2, 3] }]));
    const model = { type: 'BPE', vocab: { '▁a': 0, '▁b': 1, '<0xC3>': 2, '<0xA9>': 3 }, byte_fallback: true };
    await store.setTokenizer(JSON.stringify({ model, decoder: { type: 'Unheard' } }));
    const { page } = await visit(at('rollout', { id: 'r' }));
    await openTokens(page);
    await textsOf(page, '.tokens [role=alert]').toEqual([expect.stringContaining('tokenizer cannot be used')]);
    await textsOf(page, '.token-text span').toEqual(['0', '1', '2', '3']);
    // As SentencePiece models have it: the first token alone loses its space.
    const decoders = [
      { type: 'Replace', pattern: { String: '▁' }, content: ' ' },
      { type: 'ByteFallback' },
      { type: 'Fuse' },
      { type: 'Strip', content: ' ', start: 1, stop: 0 },
    ];
    await store.setTokenizer(JSON.stringify({ model, decoder: { type: 'Sequence', decoders } }));
    await page.getByRole('button', { name: 'Try again' }).click();
    await expect.poll(() => page.locator('.token-text span').allTextContents()).toEqual(['a', ' b', 'é']);
  });
}
