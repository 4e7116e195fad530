import type { Page } from 'playwright-core';
import { expect } from 'vitest';
import { RolloutClient } from '../../clients/typescript/client.ts';
import type { NewRecord } from '../../clients/typescript/outgoing.ts';
import { folderBackend } from '../support/backends.ts';
import { serve } from '../support/serve.ts';
import { visit } from './browser.ts';

type Fields = Partial<NewRecord>;

/** Rollouts of one record each, for steps from 1. Their ids are `s1-0`, `s1-1` and so on, and their problem is `p`. */
export const rollouts = (steps: number, of: (step: number) => Fields | Fields[]): NewRecord[] =>
  Array.from({ length: steps }, (_, nth) => nth + 1).flatMap((step) =>
    [of(step)].flat().map((fields, nth) => ({ rollout_id: `s${step}-${nth}`, problem_id: 'p', step, ...fields })),
  );

/** A store named `run` with these records, and a tab at `path` within it. */
export async function visitRun(records: readonly NewRecord[], path: string) {
  const { url } = await serve(folderBackend.newEnv());
  const client = new RolloutClient({ url });
  const store = await client.createStore('run');
  await store.add(records, { flush: true });
  const tab = await visit(`${url}/#/run${path}`);
  return { ...tab, client, store, open: (other: string) => tab.page.goto(`${url}/#/run${other}`) };
}

export const paramsOf = (page: Page) =>
  expect.poll(() => Object.fromEntries(new URLSearchParams(page.url().replace(/^[^?]*/, ''))));

export const chart = (page: Page, title: string) => page.getByRole('region', { name: title, exact: true });

/** Retries until a chart's legend reads so: the step, and each line's value. */
export const legendOf = (page: Page, title: string) =>
  expect.poll(() => chart(page, title).locator('.step, b').allInnerTexts());

/** Moves the pointer to a share of the way across a chart. */
export async function pointAt(page: Page, title: string, share: number): Promise<void> {
  await chart(page, title).scrollIntoViewIfNeeded();
  const box = await chart(page, title).locator('.u-over').boundingBox();
  if (!box) throw new Error(`${title} is not drawn`);
  await page.mouse.move(box.x + 1 + (box.width - 2) * share, box.y + box.height / 2, { steps: 3 });
}

export async function applyFilter(page: Page, text: string): Promise<void> {
  await page.getByLabel('Filter').fill(text);
  await page.keyboard.press('Enter');
}

/** Leaves the requests that `isHeld` picks unanswered, until the function that it answers is called. */
export async function hold(page: Page, isHeld: (url: string) => boolean): Promise<() => Promise<void>> {
  const matches = (url: URL): boolean => isHeld(decodeURIComponent(url.href));
  await page.route(matches, () => {});
  return () => page.unroute(matches);
}
