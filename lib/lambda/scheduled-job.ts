import type { SQSBatchResponse, SQSEvent, SQSRecordAttributes } from 'aws-lambda';
import { deadlineIn } from '../base/clock.ts';
import { JOB_WORK_MS } from '../base/limits.ts';
import { isStoreId } from '../format/keys.ts';
import { runLeased } from '../store/run/leased-job.ts';
import { findWork, type Job } from '../store/run/schedule.ts';
import type { Report } from '../store/state/events.ts';
import type { TableRuntime } from '../store/state/runtime.ts';
import type { Enqueue, JobMessage } from './job-queue.ts';

const MIN_WORK_MS = 60_000;
const MAX_PATIENCE_MS = 5 * 60_000;
const MIN_STALE_MS = 5 * 60_000;

/** A schedule on AWS: a tick queues one message per store with work, and each is an invocation of its own. */
export function scheduledJob(job: Job, intervalSecs: number, runtime: TableRuntime, enqueue: Enqueue) {
  /** EventBridge fires once a minute at most. The ticks in between are delayed messages, each of which lists afresh. */
  async function onSchedule(): Promise<void> {
    const between = intervalSecs > 0 ? Math.ceil(60 / intervalSecs) - 1 : 0;
    const later = Array.from({ length: between }, (_, index) => ({
      body: { tick: true } as const,
      delaySecs: (index + 1) * intervalSecs,
    }));
    try {
      await Promise.all([enqueue(later), tick()]);
    } catch (error) {
      runtime.report('job_failed', { job, error });
      throw error;
    }
  }

  async function onMessages({ Records }: SQSEvent): Promise<SQSBatchResponse> {
    const failures = Records.map(async ({ messageId, body, attributes }) => {
      if (isOvertaken(attributes)) return [];
      let storeId: string | undefined;
      try {
        const message: JobMessage = JSON.parse(body);
        storeId = 'storeId' in message ? message.storeId : undefined;
        await ('tick' in message ? tick() : run(message.storeId));
        return [];
      } catch (error) {
        runtime.report('job_failed', { job, storeId: storeId && String(storeId), error });
        return [{ itemIdentifier: messageId }];
      }
    });
    return { batchItemFailures: (await Promise.all(failures)).flat() };
  }

  /**
   * When the queue's concurrency is used up, messages come faster than they go. Later ticks have repeated an old one,
   * so dropping it keeps the queue short. One that has failed before goes on, towards the dead-letter queue.
   */
  function isOvertaken({ SentTimestamp, ApproximateReceiveCount }: SQSRecordAttributes): boolean {
    const ageMs = runtime.clock.nowMs() - Number(SentTimestamp);
    return ApproximateReceiveCount === '1' && ageMs > Math.max(MIN_STALE_MS, intervalSecs * 2000);
  }

  async function tick(): Promise<void> {
    const storeIds = await findWork(runtime, job);
    // With work, the lag comes from the jobs. So if they stop, or the ticks do, the metric goes missing and alarms.
    if (storeIds.length === 0) runtime.report('lag_measured', { job, lagMs: 0 });
    // From a random place, so that it is not always the same stores whose messages grow old.
    storeIds.push(...storeIds.splice(0, Math.random() * storeIds.length));
    await enqueue(storeIds.map((storeId) => ({ body: { storeId } })));
  }

  async function run(storeId: string): Promise<void> {
    if (!isStoreId(storeId)) throw new Error('The message names no store');
    let isMeasured = false;
    const report: Report = (event, details) => {
      // A job that has stood aside does not know that there is no lag.
      isMeasured ||= event === 'lag_measured' || event === 'job_yielded';
      runtime.report(event, { job, ...details });
    };
    // Each tick queues the store again. So a job waits only until the next comes, and soon makes room for other stores.
    const patienceMs = Math.min(MAX_PATIENCE_MS, intervalSecs * 1000);
    const workMs = Math.min(JOB_WORK_MS, patienceMs + Math.max(MIN_WORK_MS, intervalSecs * 2000));
    const deadline = deadlineIn(runtime.clock, workMs);
    await runLeased({ ...runtime, report }, job, storeId, { patienceMs, deadline });
    if (!isMeasured) report('lag_measured', { storeId, lagMs: 0 });
  }

  return { onSchedule, onMessages };
}
