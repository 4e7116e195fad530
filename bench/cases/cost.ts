import pMap from 'p-map';
import { sum } from '../../lib/base/lists.ts';
import { cleanup } from '../../lib/store/jobs.ts';
import { findWork } from '../../lib/store/run/schedule.ts';
import { createStore } from '../../lib/store/state/catalog.ts';
import { add } from '../../lib/store/write/add.ts';
import { NO_DEADLINE, type Result, versus } from '../measure.ts';
import { create, type Rig, STORE } from '../rig.ts';
import { BATCH_BYTES, batch } from '../workload.ts';

export async function amplification(rig: Rig): Promise<Result[]> {
  const store = await create(rig.newEnv());
  const rounds = rig.isQuick ? 10 : 200;
  await rig.delay(0);
  for (let round = 0; round < rounds; round++) {
    await add(store, STORE, batch());
    await cleanup(store, NO_DEADLINE);
  }
  const [written, added] = [sum(await rig.delay(0), (exchange) => exchange.requestBytes), rounds * BATCH_BYTES];
  return [
    {
      work: `bytes written in ${rounds} rounds of add and cleanup / bytes added`,
      figure: written / added,
      reach: { atMost: 7 },
      detail: versus(written / 1e6, added / 1e6, 'MB'),
    },
  ];
}

export async function idleTicks(rig: Rig): Promise<Result[]> {
  const runtime = await create(rig.newEnv());
  const stores = rig.isQuick ? 100 : 1000;
  await pMap(Array.from({ length: stores - 1 }), (_, index) => createStore(runtime, `idle-${index}`), {
    concurrency: 16,
  });
  const results: Result[] = [];
  for (const [job, atMost] of [
    ['flush', 1],
    ['cleanup', 3],
  ] as const) {
    await rig.delay(0);
    const { length } = await findWork(runtime, job);
    results.push({
      work: `requests of a ${job} tick over ${stores} idle stores`,
      figure: (await rig.delay(0)).length,
      reach: { atMost },
      detail: `${length} jobs queued`,
    });
  }
  return results;
}
