import type { Page } from 'playwright-core';
import { expect } from 'vitest';
import { RolloutClient } from '../../../clients/typescript/client.ts';
import type { NewRecord } from '../../../clients/typescript/outgoing.ts';
import { folderBackend } from '../../support/backends.ts';
import { serve } from '../../support/serve.ts';

export const TOKENS = { ROLLOUT_READ_TOKEN: 'read-secret', ROLLOUT_WRITE_TOKEN: 'write-secret' };

/** The store `run` with these records, on a server of its own. `at` is the URL of one of its views. */
export async function storeOf(records: NewRecord[], settings = {}) {
  const { url } = await serve(folderBackend.newEnv(settings));
  const store = await new RolloutClient({ url, token: TOKENS.ROLLOUT_WRITE_TOKEN }).createStore('run');
  await store.add(records, { flush: true });
  const at = (view: string, params: Record<string, string>) => `${url}/#/run/${view}?${new URLSearchParams(params)}`;
  return { store, at, url };
}

/** Messages in this order, with the ids `<rollout>-0` and so on. */
export const rollout = (rollout_id: string, messages: Omit<NewRecord, 'rollout_id'>[]): NewRecord[] =>
  messages.map((message, n) => ({
    id: `${rollout_id}-${n}`,
    rollout_id,
    problem_id: 'p',
    sequence_order: n,
    ...message,
  }));

export const lines = (count: number, content = 'Words.') => Array.from({ length: count }, () => ({ content }));

export const isInView = (page: Page, selector: string) =>
  expect.poll(async () => {
    const { y = -1 } = (await page.locator(selector).first().boundingBox()) ?? {};
    return y >= 0 && y < Number(page.viewportSize()?.height) - 20;
  });
