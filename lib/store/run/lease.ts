// Under a backlog a scheduled job outlasts its interval, and the next one would build the same tables and lose. So
// such jobs hold a lease while they seal, and another while they merge. A lease only saves work: the manifest still
// decides every commit, and requests take no notice of it.

import { type Deadline, deadlineIn, hasPassed } from '../../base/clock.ts';
import type { Step, Store, TableRuntime } from '../state/runtime.ts';
import { type Job, runJob } from './schedule.ts';

/** A lease that has not been renewed for this long is free, since its holder may be dead. */
const LEASE_MS = 30_000;
const RENEW_MS = 10_000;
const POLL_MS = 500;

/** Among the transfers, since those expire by themselves. */
export const leaseKey = (storeId: string, step: Step): string => `transfers/turns/${storeId}-${step}`;

class Taken extends Error {}

/**
 * Runs a scheduled job, but no step of it beside the same step of another. It waits for up to `patienceMs`, and then
 * leaves the rest to the holder and the next tick.
 */
export async function runLeased(
  runtime: TableRuntime,
  job: Job,
  storeId: string,
  { patienceMs, deadline }: { patienceMs: number; deadline: Deadline },
): Promise<void> {
  const store = { ...runtime, storeId };
  const waiting = deadlineIn(runtime.clock, patienceMs);
  // A merge is planned from the manifest that the seal before it saw, so no job may wait between the two. A flush
  // leaves the merge to whoever is at it. A cleanup, which has to merge, takes that lease before it starts.
  const exclusively: TableRuntime['exclusively'] = (step, work) =>
    withLease(store, step, step === 'seal' ? waiting : deadlineIn(runtime.clock, 0), deadline, work);
  const run = (mergeAfterGenerations = runtime.mergeAfterGenerations): Promise<void> =>
    runJob({ ...runtime, exclusively, mergeAfterGenerations }, job, storeId, deadline);
  // A seal breaks off a backlog for the merge. If another job is at that, the rest must not wait for it.
  const sealTheRest = (error: unknown): Promise<void> =>
    error instanceof Taken && error.message === 'merge' && !hasPassed(deadline) ? run(0) : Promise.reject(error);
  try {
    await (job === 'cleanup' ? withLease(store, 'merge', waiting, deadline, run) : run().catch(sealTheRest));
  } catch (error) {
    if (!(error instanceof Taken)) throw error;
    runtime.report('job_yielded', { storeId, step: error.message });
  }
}

async function withLease<T>(
  store: Store,
  step: Step,
  waiting: Deadline,
  deadline: Deadline,
  work: () => Promise<T>,
): Promise<T> {
  const { clock, objects } = store;
  const [key, holder] = [leaseKey(store.storeId, step), store.randomId()];
  const write = (renewedMs: number, etag: string | undefined): Promise<string | undefined> =>
    objects.swap(key, Buffer.from(`${holder} ${renewedMs}`), etag);
  const take = async (): Promise<string | undefined> => {
    const found = await objects.getTagged(key);
    const [owner, renewedMs] = new TextDecoder().decode(found?.body).split(' ');
    // Its own, if a write landed and its retry was refused.
    const isHeld = owner !== holder && Math.abs(clock.nowMs() - Number(renewedMs)) < LEASE_MS;
    return isHeld ? undefined : write(clock.nowMs(), found?.etag);
  };

  let etag = await take();
  while (!etag) {
    if (hasPassed(waiting)) throw new Taken(step);
    await clock.sleep(POLL_MS);
    etag = await take();
  }

  // A renewal that fails, or finds the lease taken over, does not stop the work.
  let latest: Promise<string | undefined> = Promise.resolve(etag);
  const renew = (renewedMs: number): void => {
    latest = latest.then((held) => held && write(renewedMs, held).catch(() => held));
  };
  // A job that hangs past its deadline must not keep the others out.
  const renewing = setInterval(() => hasPassed(deadline) || renew(clock.nowMs()), RENEW_MS);
  try {
    return await work();
  } finally {
    clearInterval(renewing);
    renew(0);
    await latest;
  }
}
