import pLimit from 'p-limit';
import { type Deadline, deadlineIn } from '../../lib/base/clock.ts';
import { JOB_WORK_MS } from '../../lib/base/limits.ts';
import { expireTransfers } from '../../lib/http/transfers.ts';
import { findWork, type Job, runJob } from '../../lib/store/run/schedule.ts';
import type { TableRuntime } from '../../lib/store/state/runtime.ts';

/** Each job can hold a few hundred MB. */
const STORES_AT_ONCE = 4;
const EXPIRY_INTERVAL_SECS = 300;

/** Stops a timer, and waits for its work to reach a clean stop. */
type Stop = () => Promise<void>;

/** What EventBridge and SQS do on AWS: each tick queues the stores with work, so a slow store delays no other. */
export function startTimer(runtime: TableRuntime, job: Job, intervalSecs: number): Stop {
  const limit = pLimit(STORES_AT_ONCE);
  const queued = new Map<string, Promise<void>>();
  let isStopping = false;

  const run = async (storeId: string): Promise<void> => {
    if (isStopping) return;
    const full = deadlineIn(runtime.clock, JOB_WORK_MS);
    const deadline: Deadline = { remainingMs: () => (isStopping ? 0 : full.remainingMs()) };
    await runJob(runtime, job, storeId, deadline).catch((error) =>
      runtime.report('job_failed', { job, storeId, error }),
    );
    queued.delete(storeId);
  };
  const stopTicks = repeat(runtime, job, intervalSecs, async () => {
    for (const storeId of await findWork(runtime, job))
      if (!queued.has(storeId)) queued.set(storeId, limit(run, storeId));
  });
  return async () => {
    isStopping = true;
    await stopTicks();
    await Promise.all(queued.values());
  };
}

/** What the bucket's lifecycle rule does on AWS. */
export const startExpiry = (runtime: TableRuntime): Stop =>
  repeat(runtime, 'expiry', EXPIRY_INTERVAL_SECS, () => expireTransfers(runtime));

/** No tick begins while the last is at work. With an interval of 0 there is none. */
function repeat({ report }: TableRuntime, job: Job | 'expiry', intervalSecs: number, work: () => Promise<void>): Stop {
  let ticking: Promise<void> | undefined;
  const tick = async (): Promise<void> => {
    await work().catch((error) => report('job_failed', { job, error }));
    ticking = undefined;
  };
  const timer = intervalSecs > 0 ? setInterval(() => (ticking ??= tick()), intervalSecs * 1000) : undefined;
  return async () => {
    clearInterval(timer);
    await ticking;
  };
}
