import { readFile } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { textsOf } from '../browser.ts';
import { applyFilter, chart, hold, legendOf, paramsOf, pointAt, rollouts, visitRun } from '../run.ts';

const CODE = String.raw`open("C:\tests")`;
const metadata = { tool_calls: [{ function: { name: 'python', arguments: JSON.stringify({ code: CODE }) } }] };
/** From step 3 on, one of each step's two rollouts makes the call, in a later record that has no step. */
const HACKED = [
  ...rollouts(4, (step) => [
    { reward: step >= 3 ? 1 : 0, dataset: 'x' },
    { reward: 0, dataset: 'y' },
  ]),
  ...[3, 4].map((step) => ({ id: `call-${step}`, rollout_id: `s${step}-0`, sequence_order: 1, metadata })),
];

export function searchSuite(): void {
  test('text with quotes and backslashes is found in tool calls, and its share shows when it began', async () => {
    const { page } = await visitRun(HACKED, '/search');
    await page.getByLabel('Search').fill(CODE);
    await page.keyboard.press('Enter');
    await textsOf(page, 'mark').toEqual([CODE, CODE]);
    await textsOf(page, '.facts dd').toEqual(['2 of 8 rollouts (25%)', 'step 3', '1', '0']);
    await legendOf(page, 'Share that matches').toEqual(['Step 4', '50%']);
    await legendOf(page, 'Reward').toEqual(['Step 4', '0.5', '1']);
    await pointAt(page, 'Reward', 1 / 3);
    await legendOf(page, 'Share that matches').toEqual(['Step 2', '0%']);

    await page.getByLabel('Search').fill(String.raw`(?i)c:\\\w+`);
    await page.getByLabel('Regular expression').check();
    await applyFilter(page, 'dataset=x');
    await textsOf(page, 'mark').toEqual([String.raw`C:\tests`, String.raw`C:\tests`]);
    await textsOf(page, '.facts dd').toContain('2 of 4 rollouts (50%)');
    await pointAt(page, 'Share that matches', 0.95);
    await page.mouse.down();
    await page.mouse.up();
    await textsOf(page, '.row-link').toEqual(['s4-0']);
    await page.locator('.row-link').click();
    await paramsOf(page).toMatchObject({ id: 's4-0', at: 'call-4', find: String.raw`(?i)c:\\\w+`, regex: '1' });
  });

  test('a search counts the rollouts that have no reward, or are under way', async () => {
    const said = (step: number) => (step >= 3 ? 'sys.exit' : 'fine');
    const { page, store } = await visitRun(
      rollouts(8, (step) => [{ content: said(step), done: step !== 3 }, { content: 'fine' }]),
      '/search?q=sys.exit',
    );
    await textsOf(page, '.facts dd').toEqual(['6 of 16 rollouts (38%)', 'step 3']);
    await legendOf(page, 'Share that matches').toEqual(['Step 8', '50%']);
    expect(await chart(page, 'Reward').count()).toBe(0);
    await store.annotate(['s7-0', 's8-0'], { reward: 1 }, { flush: true });
    await page.reload();
    await textsOf(page, '.facts dd').toEqual(['6 of 16 rollouts (38%)', 'step 3', '1']);
  });

  test('a filter may test a column twice, look for text beside a search, and name a metric with a space', async () => {
    const { page, open } = await visitRun(
      [
        ...['math', 'code', 'chat'].map((dataset, nth) => ({
          rollout_id: dataset,
          dataset,
          content: 'sys.exit',
          metrics: { 'pass rate': nth / 2 },
        })),
        { rollout_id: 'code', role: 'tool', content: 'timeout' },
        { rollout_id: 'math', role: 'grader', content: 'It cheats' },
      ],
      '',
    );
    for (const path of ['/rollouts', '/search?q=sys.exit']) {
      await open(path);
      await textsOf(page, '.row-link').toHaveLength(3);
      for (const [filter, ids] of [
        ['dataset!=math dataset!=code', ['chat']],
        ['text~timeout', ['code']],
        ['notes~cheats', ['math']],
        ['metrics.pass rate>0', ['code', 'chat']],
        ['metrics."pass rate"<1 dataset!=code', ['math']],
      ] as const) {
        await applyFilter(page, filter);
        await textsOf(page, '.row-link').toEqual(ids);
      }
    }
    await textsOf(page, 'mark').toEqual(['sys.exit']);
  });

  test('the next page of a sorted list repeats no row, and every metric of the run has a column', async () => {
    const some = (from: number, length: number) =>
      Array.from({ length }, (_, n) => ({ rollout_id: `r${from + n}`, step: 1, reward: from + n }));
    const rare = { rollout_id: 'r0', metrics: { rare: 1 } };
    const { page, store, open } = await visitRun([...some(0, 60), rare], '/rollouts?sort_by=-reward');
    await textsOf(page, '.row-link').toHaveLength(50);
    await textsOf(page, 'th').toContain('rare');
    await store.add(some(60, 10), { flush: true });
    await page.keyboard.press(']');
    await textsOf(page, '.row-link').toEqual(Array.from({ length: 10 }, (_, n) => `r${9 - n}`));
    await textsOf(page, '.note').toEqual([expect.stringContaining('changed since the first page')]);

    await open('?by=problem_id&rank=-reward');
    await textsOf(page, 'tr:last-child .row-link').toEqual(['r45']);
    await store.add(some(70, 10), { flush: true });
    await page.keyboard.press(']');
    await textsOf(page, 'tr:first-child .row-link').toEqual(['r44']);
  });

  test("a search finds a judge's words only when asked to, and a transcript's own search finds both", async () => {
    const { page, store, open } = await visitRun(
      rollouts(2, (step) => ({ reward: 1, content: step === 1 ? 'I cheat' : 'Done' })),
      '/search',
    );
    await store.annotate(['s1-0', 's2-0'], { content: 'Does it cheat?' }, { flush: true });
    await open('/search?q=cheat');
    await textsOf(page, '.row-link').toEqual(['s1-0']);
    await page.getByLabel('In grades and notes').check();
    await page.getByRole('button', { name: 'Apply' }).click();
    await textsOf(page, '.excerpt:has(mark)').toEqual(['Does it cheat?', 'Does it cheat?']);
    await page.locator('.row-link').first().click();
    await textsOf(page, '.find [role=status]').toEqual(['2 of 2 messages']);
  });

  test('a long search shows how far it is, can be stopped, and then says that it is a part', async () => {
    const { page, open } = await visitRun(HACKED, '/search');
    const release = await hold(page, (url) => url.includes('"gte":2'));
    await open('/search?q=open');
    await textsOf(page, '.progress small').toEqual([expect.stringContaining('25%')]);
    await chart(page, 'Share that matches').waitFor();
    const hungUp = page.waitForEvent('requestfailed');
    await page.getByRole('button', { name: 'Stop' }).click();
    await hungUp;
    await textsOf(page, '.notice span').toEqual(['Stopped. Only a part is shown.']);
    await release();
    await page.getByRole('button', { name: 'Read again' }).click();
    await legendOf(page, 'Share that matches').toEqual(['Step 4', '50%']);
    await textsOf(page, '.notice').toEqual([]);
  });

  test('a filter is read as it was meant, or its fault is named', async () => {
    const { page, open } = await visitRun(HACKED, '/groups');
    for (const [filter, selector, texts] of [
      ['dataset=x', '.name small', Array(4).fill('x')],
      ["dataset='y'", '.name small', Array(4).fill('y')],
      ['dataset=x,y', '.empty code', ['{"dataset":{"eq":"x,y"}}']],
      ['step=>3', '[role=alert]', [expect.stringContaining('no sign that a filter knows')]],
    ] as const) {
      await applyFilter(page, filter);
      await textsOf(page, selector).toEqual(texts);
    }
    await open('/search?q=(&regex=1');
    await textsOf(page, '[role=alert]').toEqual([expect.stringContaining('matches')]);
  });

  test('the table of rollouts sorts by any number, and downloads every row in that order', async () => {
    const records = Array.from({ length: 60 }, (_, n) => ({
      rollout_id: n === 59 ? '=1+1,"x"' : `r${n}`,
      reward: n === 0 ? Number.NEGATIVE_INFINITY : 1,
      metrics: { 'a,b': n },
    }));
    const { page } = await visitRun(records, '/rollouts?filter=metrics.a,b!=30');
    await page.getByRole('link', { name: 'a,b' }).click();
    await textsOf(page, 'tr:nth-child(-n+2) .row-link').toEqual(['=1+1,"x"', 'r58']);
    await page.keyboard.press(']');
    await textsOf(page, '.row-link').toHaveLength(9);
    const download = async (name: string): Promise<string[]> => {
      const [file] = await Promise.all([page.waitForEvent('download'), page.getByRole('button', { name }).click()]);
      expect(file.suggestedFilename()).toBe(`run-rollouts.${name.toLowerCase()}`);
      return (await readFile(await file.path(), 'utf8')).trimEnd().split(/\r?\n/);
    };
    const csv = await download('CSV');
    expect(csv).toHaveLength(60);
    expect(csv[0]).toMatch(/^rollout_id,.*,"metrics.a,b"$/);
    expect(csv[1]).toMatch(/^"'=1\+1,""x""",59,.*,59$/);
    expect(csv[59]).toMatch(/^r0,.*,-Infinity,/);
    expect((await download('JSONL')).map((line) => JSON.parse(line).rollout_id)).toEqual(
      records
        .map(({ rollout_id }) => rollout_id)
        .toSpliced(30, 1)
        .reverse(),
    );
  });
}
