import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../../lib/base/errors.ts';
import type { Observation } from '../../../lib/shapes/store.ts';
import type { StoreClient } from '../../typescript/store-client.ts';
import { flushFully } from '../command.ts';
import type { Progress } from '../progress.ts';
import { AnswerWriter } from './answer-writer.ts';
import { Changes } from './changes.ts';
import { Judge } from './judge.ts';
import type { ScanOptions } from './options.ts';
import { isOutage, Pass, type Scan } from './pass.ts';
import { Report } from './report.ts';
import type { ScanResult } from './result.ts';
import { chosenRows, requireLabel } from './rows.ts';
import { Slots } from './slots.ts';
import { WITHDRAWN, withdrawals } from './withdraw.ts';

const POLL_MS = 1000;
/** For a judge that is busy or down. A scan that follows a run waits for as long as it takes. */
const PATIENCE_MS = 10 * 60_000;

type Output = Pick<Progress, 'update' | 'warn'>;

/** It throws only before the first request to the judge. After `stop` it still waits for the answers under way. */
export async function runScan(
  store: StoreClient,
  options: ScanOptions,
  progress: Output,
  stop: AbortSignal,
): Promise<ScanResult> {
  const { judgeUrl: url, key, follow, concurrency, maxTokens = Infinity } = options;
  const halt = new AbortController();
  const warn = (message: string): void => progress.warn(message);
  const judge = new Judge(options, { url, key, patienceMs: follow ? Infinity : PATIENCE_MS, stop: halt.signal, warn });
  const slots = new Slots(concurrency, maxTokens, () => judge.tokens.input + judge.tokens.output);
  const report = new Report(options, judge.tokens, progress);
  const scan: Scan = { store, options, judge, slots, report, halt, failuresInARow: 0 };
  setMaxListeners(0, halt.signal);
  if (stop.aborted) halt.abort('signal');
  stop.addEventListener('abort', () => halt.abort('signal'));

  const start = await catchUp(store);
  if (!follow) await requireLabel(store, options);
  try {
    await (follow ? followRun(scan, progress) : scanAll(scan, start, true));
  } catch (error) {
    return report.result({ stopped: 'error', error: messageOf(error) });
  }
  const { reason } = halt.signal;
  return report.result(reason instanceof Error ? { stopped: 'error', error: reason.message } : { stopped: reason });
}

/** Makes every earlier answer visible, those in the spool too. A token that may not write fails here, at no cost. */
async function catchUp(store: StoreClient): Promise<Observation> {
  await store.writer().close();
  await flushFully(store);
  return store.observe();
}

async function scanAll(scan: Scan, at: Observation, isFirst: boolean): Promise<void> {
  const { store, options, report, halt } = scan;
  await new Pass(scan, at, isFirst).run(chosenRows(store, at.version, options, report, halt.signal));
  const isCutShort = halt.signal.aborted && halt.signal.reason !== 'max_tokens';
  // A scan that does not work takes nothing from one that did.
  if (isCutShort || report.counts.answered === 0) return;
  const now = await store.remote.standing();
  const writer = new AnswerWriter(store, options.name, now);
  try {
    for await (const annotation of withdrawals(store, now.version, options)) {
      await writer.add(annotation);
      report.counts.withdrawn += Number(annotation.content === WITHDRAWN.reason);
    }
  } finally {
    await writer.close();
  }
}

async function followRun(scan: Scan, progress: Output): Promise<void> {
  const { store, options, halt } = scan;
  let changes: Changes | undefined;
  for (let [isFirst, isDown] = [true, false]; !halt.signal.aborted; isFirst = false) {
    try {
      const at = await catchUp(store);
      if (isDown) progress.warn('The store answers again.');
      isDown = false;
      if (!changes) {
        await scanAll(scan, at, isFirst);
        changes = new Changes(store, options, at);
      } else if (await changes.visit(at, (rows) => new Pass(scan, at, false).run(rows))) continue;
    } catch (error) {
      if (!isOutage(error) || halt.signal.aborted) throw error;
      if (!isDown) progress.warn(`${messageOf(error)}. Trying again until it works.`);
      isDown = true;
    }
    await sleep(POLL_MS, undefined, { signal: halt.signal }).catch(() => {});
  }
}
