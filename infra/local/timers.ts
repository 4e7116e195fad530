import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { deadlineIn } from '../../lib/base/clock.ts';
import { JOB_WORK_MS } from '../../lib/base/limits.ts';
import type { Settings } from '../../lib/base/settings.ts';
import { expireTransfers } from '../../lib/http/transfers.ts';
import { findWork, type Job, runJob } from '../../lib/store/run/schedule.ts';
import type { TableRuntime } from '../../lib/store/state/runtime.ts';

/** Each job can hold a few hundred MB. */
const STORES_AT_ONCE = 4;
const EXPIRY_INTERVAL_SECS = 300;

/** Runs until `stop` is signalled, and the work has reached a clean stop. */
export async function runTimers(runtime: TableRuntime, settings: Settings, stop: AbortSignal): Promise<void> {
  /** No tick begins while the last is at work. With an interval of 0 there is none. */
  const repeat = async (job: Job | 'expiry', intervalSecs: number, tick: () => Promise<void>): Promise<void> => {
    while (intervalSecs > 0 && (await sleep(intervalSecs * 1000, true, { signal: stop }).catch(() => false)))
      await tick().catch((error) => runtime.report('job_failed', { job, error }));
  };
  /** What EventBridge and SQS do on AWS: each tick queues the stores with work, so a slow store delays no other. */
  const schedule = async (job: Job): Promise<void> => {
    const [limit, queued] = [pLimit(STORES_AT_ONCE), new Map<string, Promise<void>>()];
    const run = async (storeId: string): Promise<void> => {
      const full = deadlineIn(runtime.clock, JOB_WORK_MS);
      const deadline = { remainingMs: () => (stop.aborted ? 0 : full.remainingMs()) };
      if (!stop.aborted) await tryJob(runtime, job, storeId, deadline);
      queued.delete(storeId);
    };
    await repeat(job, settings[`${job}IntervalSecs`], async () => {
      for (const storeId of await findWork(runtime, job))
        if (!queued.has(storeId)) queued.set(storeId, limit(run, storeId));
    });
    await Promise.all(queued.values());
  };
  // What the bucket's lifecycle rule does on AWS.
  const expiry = repeat('expiry', EXPIRY_INTERVAL_SECS, () => expireTransfers(runtime));
  await Promise.all([schedule('flush'), schedule('cleanup'), expiry]);
}

export const tryJob = (...[runtime, job, storeId, deadline]: Parameters<typeof runJob>): Promise<unknown> =>
  runJob(runtime, job, storeId, deadline).catch((error) => runtime.report('job_failed', { job, storeId, error }));
