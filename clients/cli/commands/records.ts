import { setTimeout as sleep } from 'node:timers/promises';
import type { RolloutRecord } from '../../../lib/record/plain.ts';
import type { Filters, ListOptions } from '../../../lib/shapes/reads.ts';
import type { StoreClient } from '../../typescript/store-client.ts';
import { answerPage, asOfOption, commaList, connectTo, defineCommand, wantsJson, wholeNumber } from '../command.ts';
import { filtersOption, whereOption } from '../filter-options.ts';
import { cell, jsonLine, print, table } from '../terminal.ts';

const SUMMARY = ['position', 'rollout_id', 'step', 'role', 'reward', 'content'];
const POLL_MS = 1000;
const TAIL_PAGE = 100;
const MAX_LOOK_BACK = 50_000;

defineCommand('list <store>', 'list visible records', [
  'list run-1 --where step=3 -f role=assistant',
  'list run-1 --columns id,reward --limit 1000 --json',
])
  .addOption(whereOption())
  .addOption(filtersOption())
  .option('-c, --columns <fields>', 'the fields to read, with commas', commaList)
  .option('-n, --limit <count>', 'the most to list; export writes them all', wholeNumber, 50)
  .option('--from <position>', 'the first position to consider', wholeNumber)
  .addOption(asOfOption())
  .action(async (name: string, { columns, ...options }: ListOptions) => {
    const shown = columns ?? SUMMARY;
    const store = await connectTo(name);
    const page = await store.list({ ...options, columns: wantsJson() ? columns : shown });
    await answerPage(page, `--from ${page.next}`, () =>
      page.records.length > 0 || page.has_more
        ? table(shown, page.records, ['id', 'rollout_id'])
        : 'No visible record matches.',
    );
  });

defineCommand('tail <store>', 'print records as they become visible, until Ctrl-C', [
  'tail run-1',
  'tail run-1 -f role=assistant --from 0 --json',
])
  .addOption(filtersOption())
  .option('-n, --lines <count>', 'start with the last this many that match', wholeNumber, 10)
  .option('--from <position>', 'start here instead', wholeNumber)
  .action(async (name: string, { filters, lines, from }: ListOptions & { lines: number }) => {
    const store = await connectTo(name);
    const isJson = wantsJson();
    for (let next = from ?? (await startOfLast(store, lines, filters)); ; ) {
      const page = await store.list({ filters, from: next, limit: TAIL_PAGE, columns: isJson ? undefined : SUMMARY });
      for (const record of page.records) await print(isJson ? jsonLine(record) : summaryLine(record));
      next = page.next;
      if (!page.has_more) await sleep(POLL_MS);
    }
  });

/** Looks back from the end in growing steps, until enough records match. */
async function startOfLast(store: StoreClient, count: number, filters: Filters | undefined): Promise<number> {
  const { version } = await store.info();
  let end = version;
  for (let [wanted, back] = [count, count]; wanted > 0 && end > 0; back = Math.min(back * 8, MAX_LOOK_BACK)) {
    const from = Math.max(0, end - back);
    // Not as of `end`: an earlier version would show what a rewind has hidden since.
    const span = { filters: { position: { lt: end }, ...filters }, from, as_of: version, columns: ['id'] };
    const records = (await store.list(span)).records.filter(({ position }) => position < end);
    [end, wanted] = [records.at(-wanted)?.position ?? from, wanted - records.length];
  }
  return end;
}

function summaryLine({ position, rollout_id, step, role, reward, content }: RolloutRecord): string {
  return [
    position,
    cell(rollout_id, 2048),
    `step ${cell(step)}`,
    cell(role).padEnd(9),
    `reward ${cell(reward)}`,
    cell(content, 60),
  ].join('  ');
}
