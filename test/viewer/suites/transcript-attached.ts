import type { Page } from 'playwright-core';
import { expect, test } from 'vitest';
import { ANNOTATION } from '../../../lib/record/rollout-fields.ts';
import { textsOf, visit } from '../browser.ts';
import { floats, tensors } from '../tensors.ts';
import { rollout, storeOf } from './transcript-setup.ts';

/** One sequence of 7 tokens. The prompt has 2, and the environment has the fifth. */
const TURNS = [
  { input_tokens: [1, 2], output_tokens: [3, 4], output_logprobs: [-1, -1] },
  { parent_id: 'r-0', input_tokens: [5], output_tokens: [6, 7], output_logprobs: [-1, -2] },
];

const button = (page: Page, name: string | RegExp) => page.getByRole('button', { name, exact: true });

/** Opens the tokens of the nth message that has some, in place of any others. */
async function open(page: Page, nth: number): Promise<void> {
  for (const opened of await page.locator('.message [aria-expanded=true]').all()) await opened.click();
  await button(page, /\d tokens?$/)
    .nth(nth)
    .click();
}

/** Retries until the tokens' facts have these values under the label. */
const valuesOf = (page: Page, label: string) =>
  expect.poll(async () => {
    const values = [];
    for (const token of await page.locator('.token-text span').all()) {
      await token.click();
      const fact = page.locator('.token-facts .facts > div').filter({ has: page.getByText(label, { exact: true }) });
      values.push((await fact.locator('dd').allInnerTexts())[0] ?? '_');
    }
    return values.join(' ');
  });

async function choose(page: Page, name: string, expected: string): Promise<void> {
  await button(page, name).click();
  await valuesOf(page, name).toBe(expected);
}

export function attachedSuite(): void {
  test('a tensor colours tokens, is fetched only when chosen, and has a gap to the logprobs', async () => {
    const attached = tensors({
      trainer_logprobs: ['BF16', [5], Uint16Array.of(0xbf80, 0xbf80, 0, 0xbfa0, 0xbfc0)],
      experts: ['U8', [5, 2], new Uint8Array(10)],
    });
    const { at } = await storeOf(rollout('r', [...TURNS, { ...ANNOTATION, parent_id: 'r-1', ...attached }]));
    const { page, requests } = await visit(at('rollout', { id: 'r' }));
    const fetched = () => requests.filter(({ url }) => url.includes('/blob')).length;
    await textsOf(page, '.role').toEqual(['assistant', 'assistant']);
    await page.getByRole('link', { name: 'Show 1 record of attached numbers' }).click();
    await textsOf(page, '.tensor').toEqual(['trainer_logprobs BF16 [5]', 'experts U8 [5, 2]']);
    await open(page, 1);
    await textsOf(page, '.tokens .choice:nth-child(2) button').toEqual(['Logprob', 'trainer_logprobs']);
    expect(fetched()).toBe(0);
    await choose(page, 'trainer_logprobs', '-1.25 -1.5');
    await page.getByLabel('Gap to logprob').check();
    await valuesOf(page, 'Logprob − trainer_logprobs').toBe('0.25 -0.5');
    const shades = await page
      .locator('.token-text span')
      .evaluateAll((spans) => spans.map((span) => `${span.classList[0]} ${span.style.getPropertyValue('--level')}`));
    expect(shades).toEqual(['above 0.50', 'below 1.00']);
    expect(fetched()).toBe(1);
  });

  test('a token outside the loss has no gap, and numbers whose parent is in a circle are left out', async () => {
    const { at } = await storeOf(
      rollout('r', [
        { ...TURNS[0], loss_mask: [0, 1] },
        { ...ANNOTATION, ref_logprobs: [-9, -3] },
        { role: 'user', parent_id: 'r-2' },
        { ...ANNOTATION, parent_id: 'r-2', ref_logprobs: [0, 0] },
      ]),
    );
    const { page } = await visit(at('rollout', { id: 'r' }));
    await open(page, 0);
    await button(page, 'ref_logprobs (later)').click();
    await page.getByLabel('Gap to logprob').check();
    await valuesOf(page, 'Logprob − ref_logprobs (later)').toBe('_ 2');
  });

  test('every dtype reads as its numbers', async () => {
    const cases = {
      BOOL: [Uint8Array.of(1, 0), '1 0'],
      I8: [Int8Array.of(-3, 4), '-3 4'],
      U16: [Uint16Array.of(65_535, 1), '65535 1'],
      I64: [BigInt64Array.of(-5n, 6n), '-5 6'],
      F64: [Float64Array.of(0.5, Number.NaN), '0.5 NaN'],
      F16: [Uint16Array.of(0x0001, 0xfc00), '5.96e-8 -Infinity'],
      F8_E4M3: [Uint8Array.of(0xfe, 0x7f), '-448 NaN'],
      F8_E5M2: [Uint8Array.of(0x7b, 0x7d), '57344 NaN'],
    } as const;
    const own = tensors(
      Object.fromEntries(Object.entries(cases).map(([dtype, [data]]) => [dtype, [dtype, [2, 1], data]])),
    );
    const { at } = await storeOf(rollout('r', [{ ...TURNS[0], ...own }]));
    const { page } = await visit(at('rollout', { id: 'r' }));
    await open(page, 0);
    for (const [dtype, [, expected]] of Object.entries(cases)) await choose(page, dtype, expected);
  });

  test('lists and tensors lie where a batch puts them, and the latest of a name wins', async () => {
    const { at } = await storeOf(
      rollout('r', [
        { ...TURNS[0], ...tensors({ pieces: floats([1, 2, 3]) }) },
        { ...TURNS[1], ...tensors({ pieces: floats([4, 5, 6], 3), turn: floats([5, 6, 7]) }) },
        { ...ANNOTATION, ref_logprobs: [9, 9, 9, 9], advantages: [3, 4, 5, 6, 7], input_logprobs: [1, 2] },
        { ...ANNOTATION, ref_logprobs: [3, 4, 6, 7], ...tensors({ whole: floats([1, 2, 3, 4, 5, 6]) }) },
        { ...ANNOTATION, parent_id: 'r-0', advantages: [30, 40] },
      ]),
    );
    const { page } = await visit(at('rollout', { id: 'r' }));
    await open(page, 0);
    await choose(page, 'pieces', '3 4');
    await choose(page, 'ref_logprobs (later)', '3 4');
    await choose(page, 'advantages (later)', '30 40');
    await button(page, 'Input 2').click();
    await choose(page, 'whole', '1 2');
    await choose(page, 'input_logprobs (later)', '1 2');
    await open(page, 1);
    await choose(page, 'ref_logprobs (later)', '6 7');
    await choose(page, 'advantages (later)', '6 7');
    await choose(page, 'whole', '6 _');
    await choose(page, 'turn', '6 7');
    await button(page, 'Input 1').click();
    await choose(page, 'advantages (later)', '5');
    expect(await button(page, 'ref_logprobs (later)').count()).toBe(0);
  });

  test('a shared reply has the numbers of its first sequence, and those that cannot be used say why', async () => {
    const { at } = await storeOf(
      rollout('r', [
        ...TURNS,
        { parent_id: 'r-0', input_tokens: [8], output_tokens: [9] },
        { ...ANNOTATION, parent_id: 'r-1', ...tensors({ values: floats([3, 4, 5, 6, 7]) }) },
        { ...ANNOTATION, parent_id: 'r-2', ...tensors({ values: floats([0, 0, 8, 9]) }), loss_mask: [1] },
        { ...ANNOTATION, ref_logprobs: [3, 4, 6, 7, 9], ...tensors({ unnamed: floats([3, 4, 8, 9]) }) },
        { ...ANNOTATION, parent_id: 'r-0', ...tensors({ torn: floats([3, 4]) }), binary_payload: Buffer.from('torn') },
      ]),
    );
    const { page } = await visit(at('rollout', { id: 'r', branch: 'r-2' }));
    await open(page, 0);
    await choose(page, 'values', '3 4');
    await button(page, 'torn').click();
    await textsOf(page, '.tokens [role=alert]').toEqual([expect.stringContaining('r-6 does not hold torn')]);
    await open(page, 1);
    await choose(page, 'values', '9');
    await choose(page, 'ref_logprobs (later)', '9');
    await textsOf(page, '.misfit').toEqual([
      expect.stringMatching(/^loss_mask.* r-4, .* each token\.$/),
      expect.stringMatching(/^unnamed.* r-5, .* needs a parent_id/),
    ]);
  });
}
