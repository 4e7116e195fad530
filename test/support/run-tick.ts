import pMap from 'p-map';
import type { Deadline } from '../../lib/base/clock.ts';
import { findWork, type Job, runJob } from '../../lib/store/run/schedule.ts';
import type { TableRuntime } from '../../lib/store/state/runtime.ts';

const STORES_AT_ONCE = 4;

/** One tick of a schedule, awaited to its end. Answers how many failed. */
export async function runTick(runtime: TableRuntime, job: Job, deadline: Deadline): Promise<number> {
  let failures = 0;
  const run = (storeId: string): Promise<void> =>
    runJob(runtime, job, storeId, deadline).catch((error) => {
      failures++;
      runtime.report('job_failed', { job, storeId, error });
    });
  await pMap(await findWork(runtime, job), run, { concurrency: STORES_AT_ONCE });
  return failures;
}
