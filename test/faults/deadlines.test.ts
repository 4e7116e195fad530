import { expect, test, vi } from 'vitest';
import { REQUEST_WORK_MS } from '../../lib/base/limits.ts';
import { BOUNDS } from '../../lib/store/state/runtime.ts';
import { describeBackends } from '../support/backends.ts';
import { range, records } from '../support/records.ts';
import { startInstance } from './instance.ts';
import { drain, expectRecords } from './outcome.ts';

const batches = range(4).map((at) => records(`batch-${at}`, 2));

describeBackends('a job that meets its deadline', (backend) => {
  test('a seal stops cleanly with a backlog left, and the next one makes progress', async () => {
    const env = backend.newEnv();
    const { api, runtime, skip } = await startInstance(env, { bounds: { ...BOUNDS, sealSegments: 1 } });
    const store = await api.createStore();
    for (const batch of batches) await store.add(batch);
    const write = runtime.tables.write.bind(runtime.tables);
    vi.spyOn(runtime.tables, 'write').mockImplementation((...args) => {
      skip(REQUEST_WORK_MS);
      return write(...args);
    });

    for (const done of [1, 2, 3, 4]) {
      expect(await store.flush()).toEqual({ version: 2 * done, sealed_rows: 2, complete: done === 4 });
      expect(await store.counts()).toEqual([2 * done, 8 - 2 * done, done]);
    }
    await expectRecords(await drain(env), batches.flat());
  });

  test('a merge stops cleanly with a backlog left, and the next one makes progress', async () => {
    const env = backend.newEnv();
    const { api, runtime, skip, events } = await startInstance(env, { bounds: { ...BOUNDS, sliceBytes: 1 } });
    const store = await api.createStore();
    for (const batch of batches) await store.add(batch, { flush: true });
    const fetchChecked = runtime.tables.fetchChecked.bind(runtime.tables);
    vi.spyOn(runtime.tables, 'fetchChecked').mockImplementation((...args) => {
      skip(REQUEST_WORK_MS);
      return fetchChecked(...args);
    });

    for (const left of [3, 2, 1, 0]) {
      expect(await store.cleanup()).toMatchObject({ merged_generations: 1, complete: left === 0 });
      expect(await store.counts()).toEqual([8, 0, left]);
      await expectRecords(store, batches.flat());
    }
    expect(events).toContain('merge_cut_short');
    await expectRecords(await drain(env), batches.flat());
  });
});
