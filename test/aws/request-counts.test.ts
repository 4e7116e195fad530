import { expect, onTestFinished, test } from 'vitest';
import { deadlineIn } from '../../lib/base/clock.ts';
import { JOB_WORK_MS } from '../../lib/base/limits.ts';
import { readSettings } from '../../lib/base/settings.ts';
import { openRuntime } from '../../lib/library/open-runtime.ts';
import { runLeased } from '../../lib/store/run/leased-job.ts';
import { findWork, type Job } from '../../lib/store/run/schedule.ts';
import { type Backend, describeS3 } from '../support/backends.ts';
import { type Exchange, startProxy } from '../support/proxy.ts';
import { range, tokenRecord } from '../support/records.ts';
import { serveStore } from '../support/serve.ts';

// The costs in docs/deploying.md rest on these counts. Set either variable to print them for a longer run.
const { ROLLOUT_TEST_ADDS_PER_FLUSH, ROLLOUT_TEST_CLEANUPS } = process.env;
const ADDS_PER_FLUSH = Number(ROLLOUT_TEST_ADDS_PER_FLUSH ?? 2);
const CLEANUPS = Number(ROLLOUT_TEST_CLEANUPS ?? 1);
const FLUSHES_PER_CLEANUP = 10;

type Counts = Record<string, number>;

function kindOf({ method, url }: Exchange): string {
  if (url.includes('list-type=')) return 'LIST';
  if (/[?&]delete\b/.test(url)) return 'DELETE';
  return method === 'HEAD' ? 'GET' : method;
}

async function countedStore(backend: Backend) {
  const direct = backend.newEnv();
  const proxy = await startProxy(String(direct.AWS_ENDPOINT_URL));
  onTestFinished(() => proxy.close());
  const env = { ...direct, AWS_ENDPOINT_URL: proxy.url };
  const store = await serveStore(env);
  // No grace period for the jobs, so that a short run also pays for its sweeps.
  const runtime = await openRuntime({ ...readSettings(env), gcGraceSecs: 0 }, env, { report: () => {} });
  onTestFinished(() => runtime.objects.close());
  const tick = async (job: Job) => {
    const deadline = deadlineIn(runtime.clock, JOB_WORK_MS);
    for (const storeId of await findWork(runtime, job))
      await runLeased(runtime, job, storeId, { patienceMs: 0, deadline });
  };
  const count = async (work: () => Promise<unknown>, counts: Counts = {}) => {
    proxy.exchanges.length = 0;
    await work();
    for (const kind of proxy.exchanges.map(kindOf)) counts[kind] = (counts[kind] ?? 0) + 1;
    return counts;
  };
  return { store, tick, count };
}

describeS3('the requests that are billed', (backend) => {
  test('a tick with nothing to do only lists, and an idle store adds nothing to that', async () => {
    const { store, tick, count } = await countedStore(backend);
    await store.add([tokenRecord('a', 10)]);
    await tick('cleanup');
    await tick('cleanup');
    expect(await count(() => tick('flush'))).toEqual({ LIST: 1 });
    expect(await count(() => tick('cleanup'))).toEqual({ LIST: 3 });
  });

  test('an add costs a PUT and a GET, and a flush a GET for each add and thirteen requests more', {
    timeout: 600_000,
  }, async () => {
    const { store, tick, count } = await countedStore(backend);
    await store.add([tokenRecord('first', 10)], { flush: true });
    const counts: Record<'add' | Job, Counts> = { add: {}, flush: {}, cleanup: {} };
    const flushes = CLEANUPS * FLUSHES_PER_CLEANUP;
    for (const flush of range(flushes)) {
      for (const add of range(ADDS_PER_FLUSH)) {
        await count(() => store.add([tokenRecord(`${flush}-${add}`, 1000)]), counts.add);
      }
      await count(() => tick('flush'), counts.flush);
      if ((flush + 1) % FLUSHES_PER_CLEANUP === 0) await count(() => tick('cleanup'), counts.cleanup);
    }
    const adds = flushes * ADDS_PER_FLUSH;
    const observed = await store.observe();
    if (ROLLOUT_TEST_ADDS_PER_FLUSH || ROLLOUT_TEST_CLEANUPS) {
      console.log({ adds, flushes, cleanups: CLEANUPS, bytes: observed.bytes, ...counts });
    }

    expect(observed.row_count).toBe(adds + 1);
    expect(counts.add.PUT).toBe(adds);
    expect(counts.add.GET).toBe(adds);
    expect(counts.add.LIST).toBeUndefined();
    // Two PUTs and a GET of each flush are its lease's.
    // The two more are for the hashes of the ids and of the rollouts in the first record's table.
    expect(counts.flush).toMatchObject({ LIST: 2 * flushes, PUT: 9 * flushes, GET: adds + 2 * flushes + 2 });
  });
});
