import assert from 'node:assert/strict';
import { sum } from '../../lib/base/lists.ts';
import type { Environment } from '../../lib/base/settings.ts';
import { cleanup, flush } from '../../lib/store/jobs.ts';
import type { TableStore } from '../../lib/store/state/runtime.ts';
import { add } from '../../lib/store/write/add.ts';
import { medianMs, NO_DEADLINE, type Result, send, versus } from '../measure.ts';
import { create, type Rig, reopen, STORE } from '../rig.ts';
import { BATCH_RECORDS, batch, narrowRecords } from '../workload.ts';

const PENDING_GENERATIONS = 4;
const GROUPS_PER_PAGE = 16;

interface Timings {
  readonly trajectory: number;
  readonly groups: number;
  readonly flush: number;
}

/** Grows one store, and times the same calls at two sizes. */
export async function scale(rig: Rig): Promise<Result[]> {
  const env = rig.newEnv();
  const growing = new GrowingStore(await create(env), rig.isQuick ? 4000 : 40_000);
  const [small, large] = rig.isQuick ? [4000, 40_000] : [200_000, 2_000_000];
  const timeAt = async (records: number): Promise<Timings> => {
    await rig.delay(0);
    await growing.growTo(records);
    return timeCalls(rig, env, growing);
  };
  const [atSmall, atLarge] = [await timeAt(small), await timeAt(large)];

  await add(growing.store, STORE, batch());
  await rig.delay(0);
  await flush({ ...(await reopen(env)), mergeAfterGenerations: 0 }, NO_DEADLINE);
  const coldBytes = sum(await rig.delay(0), (exchange) => exchange.replyBytes);

  const count = (records: number): string => records.toLocaleString('en-US');
  return [
    ...(['flush', 'trajectory', 'groups'] as const).map((call) => ({
      work: `${call}, warm, at ${count(large)} records / at ${count(small)}`,
      figure: atLarge[call] / atSmall[call],
      reach: { atMost: 2 },
      detail: versus(atLarge[call], atSmall[call]),
    })),
    {
      work: 'bytes that a cold flush reads per stored record',
      figure: coldBytes / large,
      reach: { atMost: 10 },
      detail: `${count(coldBytes)} bytes`,
    },
  ];
}

class GrowingStore {
  readonly store: TableStore;
  readonly rolloutIds: string[] = [];
  records = 0;
  private readonly perCleanup: number;

  constructor(store: TableStore, perCleanup: number) {
    this.store = store;
    this.perCleanup = perCleanup;
  }

  /** As a live run leaves it: base tables of several sizes, and a few generations. */
  async growTo(records: number): Promise<void> {
    while (this.records < records) {
      await this.add(this.perCleanup);
      await cleanup(this.store, NO_DEADLINE);
    }
    for (let pending = 0; pending < PENDING_GENERATIONS; pending++) {
      await this.add(256);
      await flush(this.store, NO_DEADLINE);
    }
  }

  private async add(count: number): Promise<void> {
    const records = narrowRecords(this.records, count);
    await add(this.store, STORE, records);
    for (let at = 0; at < count; at += 100) this.rolloutIds.push(records[at]?.rollout_id ?? '');
    this.records += count;
  }
}

function timeCalls(rig: Rig, env: Environment, growing: GrowingStore): Promise<Timings> {
  return rig.withServer(env, async (store) => {
    const samples = rig.isQuick ? 3 : 25;
    const unseen = [...growing.rolloutIds];
    const anyRollout = (): string => unseen.splice(Math.random() * unseen.length, 1)[0] ?? '';
    const anyPosition = (): number => Math.floor(Math.random() * (growing.records - 2000));
    const trajectory = async (id: string): Promise<void> =>
      expectCount(await send(`${store}/trajectories/${id}`), 'records', 4);
    const groups = async (from: number): Promise<void> =>
      expectCount(
        await send(`${store}/groups?size=8&limit=${GROUPS_PER_PAGE}&from=${from}`),
        'groups',
        GROUPS_PER_PAGE,
      );

    // Warm means that the process has served many such calls, though not these very ones.
    for (let call = 0; call < (rig.isQuick ? 10 : 150); call++) await trajectory(anyRollout());
    for (let call = 0; call < samples; call++) await groups(anyPosition());
    await rig.delay(rig.delayMs);
    return {
      trajectory: await medianMs(samples, trajectory, anyRollout),
      groups: await medianMs(samples, groups, anyPosition),
      flush: await medianMs(
        rig.isQuick ? 1 : 9,
        async () => assert.equal(JSON.parse(`${await send(`${store}/flush`, 'POST')}`).sealed_rows, BATCH_RECORDS),
        () => add(growing.store, STORE, batch()),
      ),
    };
  });
}

function expectCount(reply: Buffer, key: string, count: number): void {
  const { length } = JSON.parse(reply.toString())[key];
  if (length !== count) throw new Error(`expected ${count} ${key}, and got ${length}`);
}
