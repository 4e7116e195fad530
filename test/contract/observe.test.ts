import { expect, test } from 'vitest';
import { describeBackends } from '../support/backends.ts';
import { record, records } from '../support/records.ts';
import { serve, serveStore } from '../support/serve.ts';

describeBackends('observe', (backend) => {
  test('an empty store reports zeros', async () => {
    const store = await serveStore(backend.newEnv());
    expect(await store.observe()).toEqual({
      row_count: 0,
      attempt: 0,
      fenced_rows: 0,
      unflushed_rows: 0,
      unflushed_segments: 0,
      flush_lag_ms: 0,
      pending_wal_generations: 0,
      fragment_count: 0,
      version: 0,
      last_updated: expect.any(Number),
      bytes: 0,
      duplicate_rows: 0,
      conflicting_rows: 0,
      rejected_segments: 0,
      tables: [],
      hidden: [],
      rewinds: [],
      pending_erasures: 0,
      damaged_tables: [],
    });
  });

  test('observe reports an exact row_count, and unflushed_rows and flush_lag_ms over all writers', async () => {
    const env = backend.newEnv();
    const first = await serveStore(env);
    const second = (await serve(env)).api.store();
    await first.add(records('sealed', 4), { flush: true });

    const sentMs = Date.now();
    await first.add(records('older', 2));
    const acknowledgedMs = Date.now();
    // Lets the two unflushed writes differ in age by more than the bounds below allow.
    await expect.poll(async () => (await first.observe()).flush_lag_ms).toBeGreaterThan(200);
    await second.add(records('newer', 3));

    for (const store of [first, second]) {
      const askedMs = Date.now();
      const observed = await store.observe();
      expect(observed).toMatchObject({ row_count: 4, unflushed_rows: 5, unflushed_segments: 2 });
      // The age of the older write, bracketed by readings of the server's own clock. This holds at any speed.
      expect(observed.flush_lag_ms).toBeGreaterThanOrEqual(askedMs - acknowledgedMs - 1);
      expect(observed.flush_lag_ms).toBeLessThanOrEqual(Date.now() - sentMs);
    }

    await second.flush();
    expect(await first.observe()).toMatchObject({ row_count: 9, version: 9, unflushed_rows: 0, flush_lag_ms: 0 });
  });

  test('a retry counts as unflushed until it is sealed, and never in row_count', async () => {
    const store = await serveStore(backend.newEnv());
    await store.add([record('a')], { flush: true });
    await store.add([record('a')]);
    expect(await store.observe()).toMatchObject({ row_count: 1, unflushed_rows: 1 });
    await store.flush();
    expect(await store.observe()).toMatchObject({ row_count: 1, unflushed_rows: 0 });
  });
});
