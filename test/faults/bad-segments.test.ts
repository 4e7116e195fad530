import { expect, test } from 'vitest';
import { deadlineIn } from '../../lib/base/clock.ts';
import { JOB_WORK_MS } from '../../lib/base/limits.ts';
import { NEWEST_SEGMENT_VERSION } from '../../lib/format/segment.ts';
import { segmentKey } from '../../lib/format/segment-name.ts';
import { encodeRows, toIpcStream } from '../../lib/record/arrow/encode.ts';
import { BOUNDS } from '../../lib/store/state/runtime.ts';
import { nameSegment } from '../../lib/store/state/wal.ts';
import { describeBackends, storedKeys } from '../support/backends.ts';
import { records } from '../support/records.ts';
import { expectRefusal } from '../support/refusal.ts';
import { runTick } from '../support/run-tick.ts';
import { type Instance, startInstance } from './instance.ts';
import { drain, expectRecords } from './outcome.ts';

const [later, elsewhere] = [records('later', 2), records('elsewhere', 2)];
/** One segment per commit, so that a bad one at the head of the WAL is all that a seal takes at first. */
const ONE_AT_A_TIME = { bounds: { ...BOUNDS, sealSegments: 1 } };

/** Adds behind the bad segment and to another store, and runs the flush schedule. Answers how many jobs failed. */
async function expectNothingBlocked({ api, runtime }: Instance): Promise<number> {
  await api.store().add(later);
  await (await api.createStore('sibling')).add(elsewhere);
  const failures = await runTick(runtime, 'flush', deadlineIn(runtime.clock, JOB_WORK_MS));
  await expectRecords(api.store(), later);
  await expectRecords(api.store('sibling'), elsewhere);
  return failures;
}

describeBackends('a bad segment', (backend) => {
  test.for([
    { damage: 'one bit flipped', spoil: (body: Uint8Array) => body.map((byte, at) => (at === 900 ? byte ^ 1 : byte)) },
    { damage: 'its end cut off', spoil: (body: Uint8Array) => body.subarray(0, -8) },
    { damage: 'no bytes left', spoil: () => new Uint8Array() },
  ])('a damaged segment is set aside, and blocks neither later ones nor other stores: $damage', async ({ spoil }) => {
    const env = backend.newEnv();
    const instance = await startInstance(env, ONE_AT_A_TIME);
    const { objects } = instance.runtime;
    const store = await instance.api.createStore();
    const { write_token } = await store.add(records('doomed', 3));
    const [key = ''] = await storedKeys(env, 'wal/');
    const spoiled = Buffer.from(spoil((await objects.get(key)) as Uint8Array));
    await objects.put(key, spoiled);

    expect(await expectNothingBlocked(instance)).toBe(0);

    expect(await store.writeState(write_token)).toBe('rejected');
    expect(await store.observe()).toMatchObject({ rejected_segments: 1, unflushed_rows: 0 });
    await instance.api.store('sibling').require(204, 'DELETE', '');
    await drain(env);
    const [copy = ''] = (await storedKeys(env, 'rejected/')).filter((kept) => kept.endsWith('.arrow'));
    expect(Buffer.from((await objects.get(copy)) as Uint8Array)).toEqual(spoiled);
  });

  test('a segment in a newer format is kept, and blocks neither later ones nor other stores', async () => {
    const env = backend.newEnv();
    const instance = await startInstance(env, ONE_AT_A_TIME);
    const { runtime } = instance;
    const store = await instance.api.createStore();
    const format = new Map([['rollout_store_format', String(NEWEST_SEGMENT_VERSION + 1)]]);
    const body = toIpcStream([encodeRows([{ id: 'from-a-newer-release' }], ['id'], format)]);
    const key = segmentKey((await instance.open()).storeId, nameSegment(runtime, 1, body));
    await runtime.objects.put(key, body);

    expect(await expectNothingBlocked(instance)).toBe(1);

    expect(await store.add(records('flushed', 1), { flush: true })).toMatchObject({ visible: true });
    expectRefusal(await store.send('POST', '/cleanup'), 'INTERNAL', 'newer format', 'Upgrade');
    expect(await store.counts(), 'the rest is sealed and merged').toEqual([later.length + 1, 1, 0]);
    expect(await storedKeys(env, 'wal/')).toEqual([key]);
  });
});
