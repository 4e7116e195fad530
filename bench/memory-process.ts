// Work whose memory is measured runs here, with nothing else in the process.

import { MIB } from '../lib/base/limits.ts';
import { readSettings } from '../lib/base/settings.ts';
import { createApp } from '../lib/http/app.ts';
import { API_PREFIX } from '../lib/http/route.ts';
import { ALL_ROUTES } from '../lib/http/routes/all.ts';
import { openRuntime } from '../lib/library/open-runtime.ts';
import { PUBLIC_COLUMNS } from '../lib/record/fields.ts';
import { cleanup } from '../lib/store/jobs.ts';
import { withView } from '../lib/store/read/view.ts';
import { listRecords } from '../lib/store/records/records.ts';
import { sharedSealer } from '../lib/store/run/shared-sealer.ts';
import { NO_FILTER } from '../lib/store/search/filters.ts';
import { cacheBudget, TABLE_CACHE_BYTES } from '../lib/store/state/caches.ts';
import { createStore } from '../lib/store/state/catalog.ts';
import { openStore } from '../lib/store/state/snapshot.ts';
import { add } from '../lib/store/write/add.ts';
import { NO_DEADLINE, peakBytes } from './measure.ts';
import { reopen, STORE } from './rig.ts';

async function drain(): Promise<object> {
  const { version } = await cleanup(await reopen(process.env), NO_DEADLINE);
  return { records: version, peakBytes: peakBytes(), secs: process.uptime() };
}

/** As a warm function has them. Lance's own cache cannot be filled from here, so as many bytes are held in its place. */
async function drainWithFullCaches(): Promise<object> {
  const store = await reopen(process.env);
  const ballast = Buffer.alloc(TABLE_CACHE_BYTES, 1);
  for (let nth = 0; nth * MIB < cacheBudget(readSettings(process.env).memoryBytes); nth++) {
    store.idHashes.set(String(nth), new BigUint64Array(MIB / 8).fill(1n));
    store.summaryBlocks.set(String(nth), Buffer.alloc(MIB, 1));
  }
  await cleanup(store, NO_DEADLINE);
  return { peakBytes: peakBytes(), ballastBytes: ballast.length };
}

/** Each store is created, written, cleaned up and read. */
async function useStores(count: number): Promise<object> {
  const { batch } = await import('./workload.ts');
  const runtime = await openRuntime(readSettings(process.env), process.env);
  let earlyBytes = 0;
  for (let index = 1; index <= count; index++) {
    const name = `store-${index}`;
    await createStore(runtime, name);
    await add(runtime, name, batch());
    await cleanup((await openStore(runtime, name))[0], NO_DEADLINE);
    await withView(runtime, name, {}, (view) => listRecords(view, { filter: NO_FILTER, columns: PUBLIC_COLUMNS }));
    if (index === count / 10) earlyBytes = process.memoryUsage.rss();
  }
  return { earlyBytes, finalBytes: process.memoryUsage.rss() };
}

async function verify(): Promise<object> {
  const { verifyStore } = await import('../infra/local/verify.ts');
  const { problems } = await verifyStore(process.env, STORE);
  if (problems.length > 0) throw new Error(JSON.stringify(problems));
  return { peakBytes: peakBytes() };
}

async function answer(method: string, path: string, type = 'application/json'): Promise<object> {
  const runtime = await reopen(process.env);
  const services = { runtime, sealer: sharedSealer(runtime), signer: async () => 'http://127.0.0.1/unused' };
  const app = createApp(ALL_ROUTES, services, async () => ({ access: 'admin', stores: '*' }));
  const headers = { 'content-type': type };
  const reply = await app.request(`${API_PREFIX}/rollouts/${STORE}${path}`, { method, headers });
  const isTooLarge = method === 'GET' && reply.status === 413;
  if (reply.status >= 400 && !isTooLarge) throw new Error(await reply.text());
  return { peakBytes: peakBytes(), status: reply.status };
}

const [work = '', argument = '', type] = process.argv.slice(2);
const JOBS: Record<string, () => Promise<object>> = {
  drain,
  warm: drainWithFullCaches,
  verify,
  stores: () => useStores(Number(argument)),
};
const result = JOBS[work]?.() ?? answer(work, argument, type);
console.log(JSON.stringify(await result));
process.exit();
