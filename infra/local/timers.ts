import pLimit from 'p-limit';
import { type Deadline, deadlineIn } from '../../lib/base/clock.ts';
import { JOB_WORK_MS } from '../../lib/base/limits.ts';
import { expireTransfers } from '../../lib/http/transfers.ts';
import { findWork, type Job, runJob } from '../../lib/store/run/schedule.ts';
import type { TableRuntime } from '../../lib/store/state/runtime.ts';

/** Each job can hold a few hundred MB. */
const STORES_AT_ONCE = 4;
const EXPIRY_INTERVAL_MS = 300_000;

/**
 * What EventBridge and SQS do on AWS: each tick queues the stores with work, so a slow store delays no other.
 * Answers a function that stops the timer and waits for running jobs to reach a clean stop.
 */
export function startTimer(runtime: TableRuntime, job: Job, intervalSecs: number): () => Promise<void> {
  const limit = pLimit(STORES_AT_ONCE);
  const queued = new Map<string, Promise<void>>();
  let isStopping = false;
  let ticking: Promise<void> | undefined;

  const run = async (storeId: string): Promise<void> => {
    if (isStopping) return;
    const full = deadlineIn(runtime.clock, JOB_WORK_MS);
    const deadline: Deadline = { remainingMs: () => (isStopping ? 0 : full.remainingMs()) };
    await runJob(runtime, job, storeId, deadline).catch((error) =>
      runtime.report('job_failed', { job, storeId, error }),
    );
  };
  const tick = async (): Promise<void> => {
    try {
      for (const storeId of await findWork(runtime, job)) {
        if (queued.has(storeId)) continue;
        queued.set(
          storeId,
          limit(run, storeId).finally(() => queued.delete(storeId)),
        );
      }
    } catch (error) {
      runtime.report('job_failed', { job, error });
    } finally {
      ticking = undefined;
    }
  };

  const timer = intervalSecs > 0 ? setInterval(() => (ticking ??= tick()), intervalSecs * 1000) : undefined;
  return async () => {
    isStopping = true;
    clearInterval(timer);
    await ticking;
    await Promise.all(queued.values());
  };
}

/** What the bucket's lifecycle rule does on AWS. */
export function startExpiry(runtime: TableRuntime): () => Promise<void> {
  let running: Promise<void> | undefined;
  const timer = setInterval(() => {
    running = expireTransfers(runtime).catch((error) => runtime.report('job_failed', { job: 'expiry', error }));
  }, EXPIRY_INTERVAL_MS);
  return async () => {
    clearInterval(timer);
    await running;
  };
}
