import { expect, test, vi } from 'vitest';
import { turnTakingSealer } from '../../lib/store/run/turn-taking-sealer.ts';
import { add, makeVisible, type Write } from '../../lib/store/write/add.ts';
import type { StoreApi } from '../support/api.ts';
import { describeBackends, describeS3 } from '../support/backends.ts';
import { spawnServer } from '../support/processes.ts';
import { range, record } from '../support/records.ts';
import { serveStore } from '../support/serve.ts';
import { type Instance, startInstance } from './instance.ts';
import { stall } from './stall.ts';

const WRITERS = 32;

/** Each writer adds through one of the stores, and reads through the next. */
async function expectOwnWrites(stores: readonly StoreApi[]): Promise<void> {
  const through = (at: number) => stores[at % stores.length] as StoreApi;
  const write = async (at: number) => {
    const sent = record(`writer-${at}`);
    const { visible, version } = await through(at).add([sent], { flush: true });
    const stored = await through(at + 1).get(`writer-${at}`);
    expect({ visible, stored }).toMatchObject({ visible: true, stored: sent });
    expect(stored?.position).toBeLessThan(version);
  };
  await Promise.all(range(WRITERS).map(write));
  expect(await through(0).observe()).toMatchObject({ row_count: WRITERS, unflushed_rows: 0, duplicate_rows: 0 });
}

describeBackends('one server', (backend) => {
  test('32 simultaneous flush=true writers all succeed, and each reads its own record', async () => {
    await expectOwnWrites([await serveStore(backend.newEnv())]);
  });
});

describeS3('a function for each writer', (backend) => {
  async function functions(count: number) {
    const env = backend.newEnv();
    const instances = await Promise.all(range(count).map(() => startInstance(env)));
    await instances[0]?.api.createStore();
    const writes = await Promise.all(
      instances.map(({ runtime }, at) => add(runtime, 'run', [{ id: `${at}`, rollout_id: 'r' }])),
    );
    const show = (at: number) => {
      const { runtime } = instances[at] as Instance;
      return makeVisible(runtime, turnTakingSealer(runtime), writes[at] as Write);
    };
    return { instances, show };
  }

  test('one of 8 builds a table, and the others wait for it', async () => {
    const { instances, show } = await functions(8);
    // A clock that stands still, so that nobody runs out of patience on a busy machine.
    for (const { runtime } of instances) vi.spyOn(runtime.clock, 'nowMs').mockReturnValue(Date.now());
    const builds = instances.map(({ runtime }) => vi.spyOn(runtime.tables, 'write'));
    expect(await Promise.all(range(8).map(show))).toMatchObject(range(8).map(() => ({ visible: true, version: 8 })));
    expect(builds.flatMap(({ mock }) => mock.calls)).toHaveLength(1);
  });

  test('one that stalls in its turn holds nobody up for good', async () => {
    const { instances, show } = await functions(2);
    const { reached, wake } = stall((instances[0] as Instance).runtime.tables, 'write', 'generations/');
    const stalled = show(0);
    await reached;
    expect(await show(1)).toMatchObject({ visible: true, version: 2 });
    wake();
    expect(await stalled).toMatchObject({ visible: true, version: 2 });
  });
});

describeS3('two server processes', (backend) => {
  test('32 simultaneous flush=true writers all succeed, and each reads its own record from the other server', async () => {
    const env = backend.newEnv();
    const [one, other] = await Promise.all([spawnServer(env), spawnServer(env)]);
    await expectOwnWrites([await one.api.createStore(), other.api.store()]);
  });
});
