import { gzipSync } from 'node:zlib';
import { expect } from 'vitest';
import { idsOf, record, records, tokenRecord, toNdjson } from '../../../support/records.ts';
import { expectRefusal } from '../../../support/refusal.ts';
import { deployedTest as test } from '../harness/deployed-test.ts';

export function requestsSuite(): void {
  test('records become visible by the cleanup tick alone, by the flush tick, and by flush=true', async ({ aws }) => {
    const store = await aws.api.createStore();
    const first = [tokenRecord('first', 100), record('second')];
    const { write_token, visible } = await store.add(first);
    expect(visible).toBe(false);
    expect(await store.counts()).toEqual([0, 2, 0]);
    expect(await store.ids()).toEqual([]);
    expect(await store.writeState(write_token)).toBe('durable');

    await aws.tick('cleanup');
    expect(await store.counts()).toEqual([2, 0, 0]);
    expect((await store.list()).records).toMatchObject(first);
    expect(await store.writeState(write_token)).toBe('visible');

    await store.add([record('third')]);
    await aws.tick('flush');
    expect(await store.counts()).toEqual([3, 0, 1]);

    expect(await store.add([record('fourth')], { flush: true })).toMatchObject({ visible: true, version: 4 });
    expect(await store.ids()).toEqual(['first', 'second', 'third', 'fourth']);
  });

  test('a gzip body arrives as base64, and is stored whole', async ({ aws }) => {
    const store = await aws.api.createStore();
    const batch = [tokenRecord('packed', 1000), record('数学 🙂?#')];
    const sending = { body: gzipSync(toNdjson(batch)), headers: { 'content-type': 'application/gzip' } };
    await store.require(201, 'POST', '/records', sending);
    expect(await store.flush()).toMatchObject({ sealed_rows: 2, complete: true });
    for (const sent of batch) expect(await store.get(String(sent.id))).toMatchObject(sent);
  });

  test('a reply that leaves as base64 arrives whole', async ({ aws }) => {
    const store = await aws.api.createStore();
    const content = '"é'.repeat(600_000);
    await store.add([record('long', { content })], { flush: true });
    expect((await store.get('long'))?.content === content).toBe(true);
  });

  test('consistent=true includes what no schedule has sealed', async ({ aws }) => {
    const store = await aws.api.createStore();
    const batch = records('fresh', 3);
    await store.add(batch);
    expect(await store.ids({ consistent: true })).toEqual(idsOf(batch));
  });

  test('a conflicting record is set aside, and can be fetched', async ({ aws }) => {
    const store = await aws.api.createStore();
    await store.add([record('taken')], { flush: true });
    await store.cleanup();
    const rival = record('taken', { content: 'other', binary_payload: Buffer.from('payload').toString('base64') });
    await store.add([rival], { flush: true });

    const { rejected } = await store.require<{ rejected: { url: string }[] }>(200, 'GET', '/rejected');
    expect(rejected).toMatchObject([{ kind: 'conflict', id: 'taken' }]);
    const path = rejected[0]?.url.replace('/api/v1', '') ?? '';
    expect(await aws.api.require(200, 'GET', path)).toMatchObject({ record: rival });
    expect(await store.get('taken')).toMatchObject(record('taken'));
  });

  test('trajectories, groups and stats read a compacted store', async ({ aws }) => {
    const store = await aws.api.createStore();
    await store.add([0, 1].map((reward) => record(`turn-${reward}`, { step: 3, problem_id: 'sum', reward })));
    await store.require(200, 'POST', '/compact');
    const get = (path: string) => store.require(200, 'GET', path);
    expect(await get('/compact/stats')).toMatchObject({ total_fragments: 1 });
    expect(await get('/trajectories/rollout-of-turn-1')).toMatchObject({ records: [{ id: 'turn-1' }] });
    expect(await get('/groups?size=2')).toMatchObject({ groups: [{ step: 3, problem_id: 'sum' }] });
    expect(await get('/stats')).toMatchObject({ rows: [{ key: 3, rollouts: 2, reward: { mean: 0.5 } }] });
  });

  test('a config and tags are given, changed and read, and the runs are listed', async ({ aws }) => {
    await aws.api.require(201, 'POST', '/rollouts', { json: { name: 'run', config: { a: 1 }, tags: ['x'] } });
    const store = aws.api.store();
    await store.require(200, 'PATCH', '', { json: { merge_config: { b: 2 }, add_tags: ['y'] } });
    expect(await store.require(200, 'GET', '')).toMatchObject({ config: { a: 1, b: 2 }, tags: ['x', 'y'] });
    await store.add([record('graded', { step: 2, reward: 1 })], { flush: true });
    await store.add([record('unflushed')]);
    expect(await aws.api.require(200, 'GET', '/runs?tag=y')).toMatchObject({
      stores: [{ unflushed_rows: 1, last_step: { step: 2, reward: 1 } }],
    });
  });

  test('stores are listed, and a missing one is a 404', async ({ aws }) => {
    await aws.api.createStore('listed');
    expect(await aws.api.require(200, 'GET', '/rollouts')).toMatchObject({ stores: [{ name: 'listed' }] });
    expect(await aws.api.store('listed').require(200, 'GET', '')).toMatchObject({ version: 0 });
    expectRefusal(await aws.api.store('absent').send('GET', '/records'), 'NOT_FOUND', 'absent');
  });
}
