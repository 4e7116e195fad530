import { expect, test } from 'vitest';
import { RolloutClient } from '../../../clients/typescript/client.ts';
import type { TokenRequest } from '../../../lib/shapes/tokens.ts';
import { enterToken, textsOf, visit } from '../browser.ts';
import { rollout, storeOf, TOKENS } from './transcript-setup.ts';

const ADMIN = 'admin-secret';

async function guardedStore() {
  const served = await storeOf(rollout('r', [{ content: 'Done.' }]), { ...TOKENS, ROLLOUT_ADMIN_TOKEN: ADMIN });
  const admin = new RolloutClient({ url: served.url, token: ADMIN });
  const sign = async (access: TokenRequest['access'], rest: Partial<TokenRequest> = {}) =>
    (await admin.createToken({ access, stores: 'run', ttl_secs: 3600, ...rest })).token;
  return { ...served, admin, sign };
}

export function accessSuite(): void {
  test('a token that expires is called expired, and takes no draft with it', async () => {
    const { store, at, url, sign } = await guardedStore();
    const [expired, lasting] = [await sign('write', { ttl_secs: 1 }), await sign('write')];
    const { page } = await visit(at('rollout', { id: 'r' }));
    await enterToken(page, lasting);
    await page.getByRole('button', { name: 'Annotate' }).click();
    await page.getByLabel('Training').selectOption('exclude');
    await page.getByLabel('Note').fill('A long thought');

    await expect.poll(() => new RolloutClient({ url, token: expired }).listStores().catch(String)).toContain('expired');
    await page.evaluate(
      `sessionStorage.setItem('rollout-store-token', '${expired}'); document.forms[0].requestSubmit()`,
    );
    await textsOf(page, '.token [role=alert]').toEqual([
      expect.stringMatching(/^This write token for "run" expired at/),
    ]);
    await enterToken(page, 'wrong');
    await textsOf(page, '.token [role=alert]').toEqual([expect.stringContaining('not known')]);
    await enterToken(page, expired);
    await textsOf(page, '.token [role=alert]').toEqual([expect.stringContaining('expired at')]);

    await enterToken(page, lasting);
    await page.getByRole('button', { name: 'Save' }).click();
    await textsOf(page, '.text').toEqual(['Done.', 'A long thought']);
    expect((await store.listRollouts()).rollouts).toMatchObject([{ include_in_training: false, num_records: 2 }]);
  });

  test('a token that covers no store says so, and only one that covers all hears that there is none', async () => {
    const { url, admin, sign } = await guardedStore();
    const { page } = await visit(url);
    await enterToken(page, await sign('read', { stores: 'team-a.*' }));
    await textsOf(page, '.empty').toEqual([expect.stringContaining('This token is for team-a.*, and covers no store')]);
    await admin.deleteStore('run');
    for (const token of [TOKENS.ROLLOUT_READ_TOKEN, await sign('read', { stores: '*' })]) {
      await page.getByRole('button', { name: 'Forget token' }).click();
      await textsOf(page, '.token:not(:has([role=alert])) h1').toHaveLength(1);
      await enterToken(page, token);
      await textsOf(page, '.empty').toEqual([expect.stringContaining('There is no store yet')]);
    }
  });

  test('an append token does not open the viewer, but saves annotations beside a token that reads', async () => {
    const { at, sign } = await guardedStore();
    const append = await sign('append', { rollouts: 'r' });
    const { page } = await visit(at('rollout', { id: 'r' }));
    await enterToken(page, append);
    await textsOf(page, '.token [role=alert]').toEqual([expect.stringContaining('needs the read token')]);
    await enterToken(page, TOKENS.ROLLOUT_READ_TOKEN);
    const label = async (name: string) => {
      await page.getByRole('button', { name: 'Annotate' }).click();
      await page.getByLabel('Labels').fill(name);
      await page.keyboard.press('Enter');
    };
    await label('first');
    await textsOf(page, '[role=alert]').toEqual([expect.stringContaining('needs an append token')]);
    await page.getByLabel('A token that may write').fill(append);
    await page.keyboard.press('Enter');
    await textsOf(page, '.verdict .metric').toEqual(['first 1']);
    await label('second');
    await textsOf(page, '.verdict .metric').toEqual(['first 1', 'second 1']);

    await page.getByRole('button', { name: 'Forget token' }).click();
    expect(await page.evaluate('JSON.stringify(sessionStorage)')).not.toContain(append);
  });
}
