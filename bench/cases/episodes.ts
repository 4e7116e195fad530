import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { sum } from '../../lib/base/lists.ts';
import { prefixOf } from '../../lib/format/keys.ts';
import { listAll } from '../../lib/storage/object-store.ts';
import { cleanup } from '../../lib/store/jobs.ts';
import { startProxy } from '../../test/support/proxy.ts';
import { NO_DEADLINE, type Result, versus } from '../measure.ts';
import { create, type Rig } from '../rig.ts';

const pathOf = (relative: string): string => fileURLToPath(new URL(relative, import.meta.url));

type Pair = [ours: number, baseline: number];

/** Each job runs in a process of its own, in the Python that `.ci/python` installs. */
async function python<T>(job: string, url: string, count: number): Promise<T> {
  const { stdout } = await promisify(execFile)(
    pathOf('../../.tools/python/bin/python'),
    [pathOf('episodes.py'), job, new URL(url).origin, `${count}`],
    { env: { PYTHONPATH: pathOf('../../clients/python') } },
  );
  return JSON.parse(stdout);
}

const row = (work: string, [ours, baseline]: Pair, atMost: number, unit: string): Result => ({
  work,
  figure: ours / baseline,
  reach: { atMost },
  detail: versus(ours, baseline, unit),
});

/** The MB of the requests' bodies, and of the table and its summaries after a cleanup. */
async function sentAndStored(rig: Rig, job: string, count: number): Promise<[sent: number, stored: number]> {
  const env = rig.newEnv();
  const store = await create(env);
  const sent = await rig.withServer(env, async (url) => {
    const proxy = await startProxy(new URL(url).origin);
    await python(job, proxy.url, count);
    await proxy.close();
    return sum(proxy.exchanges, ({ requestBytes }) => requestBytes);
  });
  await cleanup(store, NO_DEADLINE);
  const stored = await listAll(store.objects, prefixOf('base', store.storeId));
  return [sent / 1e6, sum(stored, ({ bytes }) => bytes) / 1e6];
}

export async function episodes(rig: Rig): Promise<Result[]> {
  const [few, many] = rig.isQuick ? [8, 64] : [32, 512];
  await rig.delay(0);
  const [ours, flat] = [await sentAndStored(rig, 'record', few), await sentAndStored(rig, 'add_flat', few)];
  const inNewStore = async <T>(work: (url: string) => Promise<T>): Promise<T> => {
    const env = rig.newEnv();
    await create(env);
    return rig.withServer(env, work);
  };
  const cpu = await inNewStore((url) => python<Record<'whole' | 'broken', Pair>>('cpu', url, rig.isQuick ? 1 : 3));
  const memory = await inNewStore(async (url) => {
    await python('fill', url, many);
    return python<Pair>('read', url, many);
  });
  const perToken = 'ns for each token passed';
  return [
    row(`bytes sent for ${few} episodes of 30 turns / one record each`, [ours[0], flat[0]], 1.3, 'MB'),
    row('bytes stored for them / one record each', [ours[1], flat[1]], 1.3, 'MB'),
    row("the recorder's CPU for 200 turns / 20 turns", cpu.whole, 1.5, perToken),
    row('the same, with a context that breaks at every turn', cpu.broken, 1.5, perToken),
    row(`Python's peak memory for a packed batch of ${many} episodes of 64,000 tokens / its arrays`, memory, 2, 'MB'),
  ];
}
