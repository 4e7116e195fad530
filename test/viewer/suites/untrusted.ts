import { readFile } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { barChart } from '../../../clients/cli/demo/bar-chart.ts';
import { folderBackend } from '../../support/backends.ts';
import { serve } from '../../support/serve.ts';
import { textsOf, visit } from '../browser.ts';

const MARKUP = '<script>window.ran=1</script><img src=x onerror="window.ran=1">';
const base64 = (bytes: string | Uint8Array): string => Buffer.from(bytes).toString('base64');

export function untrustedSuite(): void {
  test('<script> and <img onerror> stay text in every view', async () => {
    const { url, api } = await serve(folderBackend.newEnv());
    const texts = ['id', 'rollout_id', 'problem_id', 'dataset', 'role', 'content', 'rationale', 'stop_reason'];
    const tool_calls = [{ id: MARKUP, function: { name: MARKUP, arguments: MARKUP } }, null, 7, { function: [] }];
    const marked = Object.fromEntries(texts.map((name) => [name, MARKUP])) as { id: string; rollout_id: string };
    const metadata = { tool_calls, name: { type: 'img', props: { src: 'x' } } };
    await (await api.createStore()).add([{ ...marked, step: 1, reward: 'NaN' as never, metadata }], { flush: true });

    const { page } = await visit(url);
    const text = encodeURIComponent(MARKUP);
    for (const [view, selector] of [
      ['?by=dataset', '.row-link'],
      ['/groups?step=1', '.excerpt'],
      [`/group?step=1&dataset=${text}&problem=${text}`, '.call code'],
      [`/problem?id=${text}`, '.excerpt'],
      [`/rollout?id=${text}`, '.text'],
      [`/search?q=${text}`, 'mark'],
      ['/rollouts', '.row-link'],
      ['?split=dataset', '.legend .label'],
    ] as const) {
      await page.goto(`${url}/#/run${view}`);
      await textsOf(page, selector).toContain(MARKUP);
      expect(await page.locator('main :is(script, img)').count(), view).toBe(0);
    }
    await page.goto(`${url}/#/run/search?filter=any.metadata~<script>window`);
    await textsOf(page, 'mark').toEqual(['<script>window']);
    expect(await page.evaluate('window.ran')).toBeUndefined();
  });

  test('the policy refuses markup, inline script and inline style, should any get in', async () => {
    const { url } = await serve(folderBackend.newEnv());
    const { page } = await visit(url, { mayBreakPolicy: true });
    await expect(page.evaluate(`document.body.innerHTML = ${JSON.stringify(MARKUP)}`)).rejects.toThrow('TrustedHTML');
    const policy = (await fetch(url)).headers.get('content-security-policy')?.split('; ');
    expect(policy).toEqual(
      expect.arrayContaining(["default-src 'none'", "script-src 'self'", "style-src 'self'", "connect-src 'self'"]),
    );
  });

  test('a payload is shown only if its bytes are a raster image, whatever its record claims', async () => {
    const { url, api } = await serve(folderBackend.newEnv());
    const svg = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><script>window.ran=1</script></svg>';
    await (await api.createStore()).add(
      [
        { id: 'a', rollout_id: 'r', content_type: 'image/png', artifact_type: 'image', binary_payload: base64(svg) },
        { id: 'b', rollout_id: 'r', content_type: 'image/svg+xml', binary_payload: base64(svg) },
        { id: 'c', rollout_id: 'r', content_type: 'text/html', binary_payload: base64(barChart([1])) },
      ],
      { flush: true },
    );
    const { page } = await visit(`${url}/#/run/rollout?id=r`);
    await page.getByAltText('The payload of c').waitFor();
    await textsOf(page, '.loading').toEqual([]);
    expect(await page.locator('main img').count()).toBe(1);
    const download = page.waitForEvent('download');
    await page.getByRole('button', { name: 'Download' }).first().click();
    expect(await readFile(await (await download).path(), 'utf8')).toBe(svg);
  });
}
