import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { LIMITS, MIB } from '../../lib/base/limits.ts';
import type { Environment } from '../../lib/base/settings.ts';
import { uploadKey } from '../../lib/format/keys.ts';
import { cleanup, flush } from '../../lib/store/jobs.ts';
import { add } from '../../lib/store/write/add.ts';
import { AWKWARD_ADDS } from '../awkward-adds.ts';
import { NO_DEADLINE, type Result, send, versus } from '../measure.ts';
import { create, type Rig, STORE } from '../rig.ts';
import { BATCH_BYTES, BATCH_RECORDS, batchJson, fillWal } from '../workload.ts';

const HUGE_RECORDS = 12;
const FUNCTION_MIB = 2048;

export async function backlog(rig: Rig): Promise<Result[]> {
  const env = rig.newEnv();
  const mib = rig.isQuick ? 32 : 3072;
  const batches = Math.ceil((mib * MIB) / BATCH_BYTES);
  await fillWal(await create(env), batches);
  await rig.delay(rig.delayMs);
  const { peakBytes = 0, records, secs = 0 } = await inOwnProcess(env, 'drain');
  if (records !== batches * BATCH_RECORDS) throw new Error(`drained ${records} records of ${batches * BATCH_RECORDS}`);
  return [
    {
      work: `GiB of memory to drain a backlog of ${mib} MiB`,
      figure: peakBytes / 1024 / MIB,
      reach: { atMost: 1.5 },
      detail: `peak RSS; took ${secs.toFixed(0)} s`,
    },
  ];
}

/** The requests that decide how much memory a function needs, each in a new process. */
export async function largestRequests(rig: Rig): Promise<Result[]> {
  const env = rig.newEnv();
  const store = await create(env);
  const batchesIn = (limit: number, bytes: number): number => Math.floor((limit * (rig.isQuick ? 0.05 : 0.98)) / bytes);
  const peak = async (work: string, atMost: number, method: string, path: string): Promise<Result> => {
    const { peakBytes = 0 } = await inOwnProcess(env, method, path);
    return { work: `GiB of memory for ${work}`, figure: peakBytes / 1024 / MIB, reach: { atMost }, detail: 'peak RSS' };
  };

  await fillWal(store, 1);
  await cleanup(store, NO_DEADLINE);
  const replyBytes = (await rig.withServer(env, (url) => send(`${url}/records`))).length;
  const batches = batchesIn(LIMITS.replyBytes, replyBytes);
  await fillWal(store, batches - 1);
  const observe = await peak(`observe, with ${batches - 1} segments unflushed`, 0.5, 'GET', '/observe');
  await cleanup(store, NO_DEADLINE);
  const read = await peak(`a JSON reply of ${Math.round((batches * replyBytes) / MIB)} MiB`, 2, 'GET', '/records');

  const [uploadId, body] = ['0'.repeat(32), batchJson(batchesIn(LIMITS.decodedBytes, batchJson().length))];
  await store.objects.put(uploadKey(STORE, uploadId), body);
  const added = await peak(
    `a JSON add of ${Math.round(body.length / MIB)} MiB`,
    2,
    'POST',
    `/records?upload=${uploadId}`,
  );
  return [added, read, observe];
}

/** For each shape, two of the largest adds wait in the WAL. Then each job runs in a new process. */
export async function awkwardAdds(rig: Rig): Promise<Result[]> {
  const results: Result[] = [];
  for (const [name, shape] of Object.entries(AWKWARD_ADDS)) {
    const env = rig.newEnv();
    const store = await create(env);
    const peaks = new Map<string, number>();
    const measure = async (job: string, ...args: string[]): Promise<void> => {
      const { peakBytes = 0 } = await inOwnProcess(env, ...args);
      peaks.set(job, Math.max(peaks.get(job) ?? 0, peakBytes / MIB));
    };
    for (const prefix of ['a', 'b']) {
      const [uploadId, { type, bytes }] = [prefix.repeat(32), shape(prefix, rig.isQuick ? 0.02 : 1)];
      await store.objects.put(uploadKey(STORE, uploadId), bytes);
      await measure('add', 'POST', `/records?upload=${uploadId}`, type);
    }
    await measure('cleanup', 'drain');
    await measure('verify', 'verify');
    await measure('read', 'GET', '/records?limit=1');
    await measure('stats', 'GET', '/stats');
    results.push({
      work: `GiB of memory for ${name}`,
      figure: Math.max(...peaks.values()) / 1024,
      reach: { atMost: 1.5 },
      detail: `peak RSS in MiB: ${[...peaks].map(([job, mib]) => `${job} ${Math.round(mib)}`).join(', ')}`,
    });
  }
  return results;
}

/** Each record has a generation of its own, so that one cleanup merges them all. */
async function storeOfHugeRecords(rig: Rig): Promise<[env: Environment, mib: number]> {
  const env = rig.newEnv();
  const store = await create(env);
  const advantages = new Float32Array(Math.floor(LIMITS.decodedBytes * (rig.isQuick ? 0.02 : 0.495))).fill(0.5);
  for (let index = 0; index < HUGE_RECORDS; index++) {
    await add(store, STORE, [{ id: `huge-${index}`, rollout_id: `huge-${index}`, advantages }]);
    await flush({ ...store, mergeAfterGenerations: 0 }, NO_DEADLINE);
  }
  return [env, Math.round(advantages.byteLength / MIB)];
}

export async function fullCaches(rig: Rig): Promise<Result[]> {
  const [env, mib] = await storeOfHugeRecords(rig);
  const { peakBytes = 0 } = await inOwnProcess(
    { ...env, AWS_LAMBDA_FUNCTION_MEMORY_SIZE: String(FUNCTION_MIB) },
    'warm',
  );
  const work = `MiB of memory to merge ${HUGE_RECORDS} records of ${mib} MiB, with full caches`;
  return [{ work, figure: peakBytes / MIB, reach: { atMost: FUNCTION_MIB }, detail: 'peak RSS' }];
}

export async function hugeRecords(rig: Rig): Promise<Result[]> {
  const [env, mib] = await storeOfHugeRecords(rig);
  const { peakBytes = 0, secs = 0 } = await inOwnProcess(env, 'drain');
  return [
    {
      work: `GiB of memory to merge ${HUGE_RECORDS} records of ${mib} MiB`,
      figure: peakBytes / 1024 / MIB,
      reach: { atMost: 1.5 },
      detail: `peak RSS; took ${secs.toFixed(0)} s`,
    },
  ];
}

export async function manyStores(rig: Rig): Promise<Result[]> {
  const stores = rig.isQuick ? 20 : 500;
  const { earlyBytes = 0, finalBytes = 0 } = await inOwnProcess(rig.newEnv(), 'stores', String(stores));
  return [
    {
      work: `memory after ${stores} stores in turn / after ${stores / 10}`,
      figure: finalBytes / earlyBytes,
      reach: { atMost: 1.5 },
      detail: versus(finalBytes / MIB, earlyBytes / MIB, 'MiB RSS'),
    },
  ];
}

async function inOwnProcess(env: Environment, ...args: string[]): Promise<Record<string, number>> {
  const script = fileURLToPath(new URL('../memory-process.ts', import.meta.url));
  return JSON.parse(
    (await promisify(execFile)(process.execPath, ['--import', 'tsx', script, ...args], { env })).stdout,
  );
}
