import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { Vocabulary } from '../../../../clients/cli/demo/vocabulary.ts';
import { RolloutClient } from '../../../../clients/typescript/client.ts';
import { readViewer } from '../../../../infra/viewer-files.ts';
import { LIMITS } from '../../../../lib/base/limits.ts';
import { describeInBrowser, enterToken, textsOf, visit } from '../../../viewer/browser.ts';
import { deployedTest as test } from '../harness/deployed-test.ts';

export function viewerSuite(): void {
  test('its files come through the gateway with no token, and may reach the bucket', async ({ aws }) => {
    for (const [path, text] of Object.entries(readViewer())) {
      // The gateway's stand-in adds a token only where there is no header at all.
      const reply = await fetch(new URL(path, aws.api.baseUrl), { headers: { authorization: '' } });
      expect((await reply.text()) === text, path).toBe(true);
      expect(reply.headers.get('content-security-policy')).toMatch(/connect-src 'self' http:\/\/127\.0\.0\.1:\d+;/);
    }
  });

  test('only observe carries it', ({ aws }) => {
    const carriers = Object.entries(aws.functions).filter(([, { bundle }]) =>
      readFileSync(join(bundle, 'index.js'), 'utf8').includes('u-legend'),
    );
    expect(carriers.map(([name]) => name)).toEqual(['observe']);
  });

  describeInBrowser('in a browser', () => {
    test('it asks for a token, follows large replies to the bucket without it, and annotates', async ({ aws }) => {
      const url = new URL(aws.anonymous.baseUrl).origin;
      const store = await new RolloutClient({ url, token: aws.tokens.write }).createStore('run');
      const vocabulary = new Vocabulary();
      const output_tokens = vocabulary.encode('All done ✓');
      const content = 'word '.repeat(LIMITS.wireBytes / 4);
      await store.add([{ id: 'a', rollout_id: 'r', step: 1, reward: 1, content, output_tokens }], { flush: true });
      // Too large for a request or a reply, even gzipped.
      await store.setTokenizer(
        JSON.stringify({ ...vocabulary.toJSON(), padding: randomBytes(LIMITS.wireBytes).toString('hex') }),
      );

      const { page, requests } = await visit('about:blank');
      // On AWS all functions sign for one host. Here each has its own proxy, so observe's is swapped for read's.
      const { headers } = await fetch(`${aws.api.store().baseUrl}/tokenizer/file`, { redirect: 'manual' });
      const bucket = new URL(headers.get('location') ?? '').origin;
      await page.route(`${url}/`, async (route) => {
        const response = await route.fetch();
        const policy = response.headers()['content-security-policy']?.replace(/http:[^;]+/, bucket) ?? '';
        await route.fulfill({ response, headers: { ...response.headers(), 'content-security-policy': policy } });
      });
      // A page that was rewritten has no address, so Chromium no longer takes it for a local one.
      await page.context().grantPermissions(['local-network-access'], { origin: url });
      await page.goto(`${url}/#/run`);
      // While it intercepts requests, Playwright now and then does not report a redirect.
      await page.unrouteAll();
      await enterToken(page, aws.tokens.read);
      await page.locator('canvas').first().waitFor();
      await page.goto(`${url}/#/run/rollout?id=r`);
      await page.getByRole('button', { name: /\d tokens/ }).click();
      await page.getByRole('button', { name: 'Ids' }).waitFor();
      await textsOf(page, '.token-text').toEqual(['All done ✓']);
      await expect
        .poll(() => requests.filter((request) => request.url.startsWith(bucket)))
        .toEqual(
          ['/transfers/replies/', '/tokenizer.json.gz'].map((key) => ({
            url: expect.stringContaining(key),
            authorization: undefined,
          })),
        );

      await page.getByRole('button', { name: 'Annotate' }).click();
      await page.getByLabel('Labels').fill('seen');
      await page.keyboard.press('Enter');
      await page.getByLabel('A token that may write').fill(aws.tokens.write);
      await page.keyboard.press('Enter');
      await page.locator('.verdict .metric').waitFor();
      expect((await store.listRollouts()).rollouts).toMatchObject([{ metrics: { seen: 1 } }]);
    });
  });
}
