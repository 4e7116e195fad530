import { expect, test } from 'vitest';
import { sweep } from '../../lib/store/tidy/sweep.ts';
import { describeBackends, storedKeys } from '../support/backends.ts';
import { records } from '../support/records.ts';
import { expectRefusal } from '../support/refusal.ts';
import { startInstance } from './instance.ts';
import { drain, expectRecords } from './outcome.ts';
import { stall } from './stall.ts';

const [first, second] = [records('first', 3), records('second', 2)];
const JOBS = [
  { job: 'seal', route: '/flush', tables: 'generations/' },
  { job: 'merge', route: '/cleanup', tables: 'base/' },
];

describeBackends('work that stalls', (backend) => {
  /** A store with work for the job, an instance to stall in it, and another that carries on. */
  async function prepare(job: string) {
    const env = backend.newEnv();
    const [slow, other] = [await startInstance(env), await startInstance(env)];
    await (await other.api.createStore()).add(first, { flush: job === 'merge' });
    return { env, slow, other };
  }

  test('a reader whose tables are merged and swept gets the full answer', async () => {
    const { env, slow, other } = await prepare('merge');
    await other.api.store().add(second, { flush: true });
    // Open handles must not hide that the files are gone.
    await slow.api.store().get('first-0');
    const { reached, wake } = stall(slow.runtime.tables, 'read', 'generations/');
    const reading = expectRecords(slow.api.store(), [...first, ...second]);
    await reached;

    await other.api.store().add(records('later', 1));
    await drain(env);
    wake();

    await reading;
    expect(slow.events).toContain('tables_outdated');
  });

  test.for(JOBS)('a $job that wakes after a sweep cannot name its swept table', async ({ job, route, tables }) => {
    const { env, slow, other } = await prepare(job);
    const { reached, wake } = stall(slow.runtime.objects, 'swap', 'stores/');
    const running = slow.api.store().require(200, 'POST', route);
    await reached;

    // A sweep alone: after a rival seal or merge, the commit would be refused even without the floor.
    expect(await storedKeys(env, tables)).not.toEqual([]);
    other.skip(2 * other.runtime.graceMs);
    await sweep(await other.open());
    expect(await storedKeys(env, tables)).toEqual([]);
    wake();

    await running;
    await expectRecords(other.api.store(), first);
    expect(slow.events).toContain('below_floor');
    await expectRecords(await drain(env), first);
  });

  test.for(JOBS)('a $job that wakes after others did its work applies nothing twice', async ({ job, route }) => {
    const { env, slow, other } = await prepare(job);
    const { reached, wake } = stall(slow.runtime.objects, 'swap', 'stores/');
    const running = slow.api.store().require(200, 'POST', route);
    await reached;

    await other.api.store().add(second);
    await other.api.store().cleanup();
    wake();

    await running;
    expect(slow.events).toContain(`${job}_lost`);
    await expectRecords(await drain(env), [...first, ...second]);
  });

  test.for(
    JOBS.flatMap((job) => [
      { ...job, call: 'put' as const },
      { ...job, call: 'swap' as const },
    ]),
  )(
    'a $job that wakes in a $call after its store was deleted and re-created leaves no trace',
    async ({ job, route, tables, call }) => {
      const { env, slow, other } = await prepare(job);
      const { storeId } = await other.open();
      const { reached, wake } = stall(slow.runtime.objects, call, call === 'put' ? tables : 'stores/');
      const running = slow.api.store().send('POST', route);
      await reached;

      await other.api.store().require(204, 'DELETE', '');
      await (await other.api.createStore()).add(second);
      await drain(env);
      wake();

      expectRefusal(await running, 'NOT_FOUND', 'was deleted');
      await expectRecords(await drain(env), second);
      expect((await storedKeys(env)).filter((key) => key.includes(storeId))).toEqual([]);
    },
  );

  test('a sweep that wakes after a merge leaves the schedule a way to what was merged', async () => {
    const { env, slow, other } = await prepare('seal');
    await other.api.store().cleanup();
    await other.api.store().add(second);
    await other.api.store().cleanup();
    slow.skip(2 * slow.runtime.graceMs);
    const { reached, wake } = stall(slow.runtime.objects, 'swap', 'stores/');
    const sweeping = sweep(await slow.open());
    await reached;

    const eager = await startInstance(env, { bounds: { ...other.runtime.bounds, fanIn: 2 } });
    await eager.api.store().cleanup();
    expect(eager.events).toContain('merged');
    wake();

    await sweeping;
    await expectRecords(await drain(env), [...first, ...second]);
  });

  test('a sweep that stalls as it deletes does not take the pending sign that a later one keeps', async () => {
    const { env, slow, other } = await prepare('seal');
    await other.api.store().cleanup();
    slow.skip(2 * slow.runtime.graceMs);
    const { reached, wake } = stall(slow.runtime.objects, 'delete', 'generations/');
    const sweeping = sweep(await slow.open());
    await reached;

    await other.api.store().add(second);
    await other.api.store().cleanup();
    const eager = await startInstance(env, { bounds: { ...other.runtime.bounds, fanIn: 2 } });
    eager.skip(2 * eager.runtime.graceMs);
    await eager.api.store().cleanup();
    wake();

    await sweeping;
    await expectRecords(await drain(env, eager), [...first, ...second]);
  });

  test('a store re-created under a warm writer returns no old record and loses no new one', async () => {
    const { env, slow: writer, other } = await prepare('seal');
    await writer.api.store().add(second, { flush: true });
    await expectRecords(writer.api.store(), [...first, ...second]);
    await writer.api.store().add(records('unsealed', 2));

    await other.api.store().require(204, 'DELETE', '');
    await other.api.createStore();
    // The old store's ids, which a stale cache would take for conflicts.
    const fresh = records('second', 3, { content: 'for the new store' });
    await writer.api.store().add(fresh, { flush: true });

    expect(writer.events).toContain('add_restarted');
    await expectRecords(writer.api.store(), fresh);
    await expectRecords(await drain(env), fresh);
  });

  test('a segment that lands after later ones were sealed is still sealed', async () => {
    const { env, slow, other } = await prepare('seal');
    const late = records('late', 2);
    const { reached, wake } = stall(slow.runtime.objects, 'put', 'wal/');
    const adding = slow.api.store().add(late);
    await reached;

    await other.api.store().add(second, { flush: true });
    wake();

    await adding;
    await expectRecords(await drain(env), [...first, ...second, ...late]);
  });
});
