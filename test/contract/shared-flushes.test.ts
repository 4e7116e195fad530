import { expect, onTestFinished, test, vi } from 'vitest';
import { readSettings } from '../../lib/base/settings.ts';
import { openRuntime } from '../../lib/library/open-runtime.ts';
import { sharedSealer } from '../../lib/store/run/shared-sealer.ts';
import { createStore } from '../../lib/store/state/catalog.ts';
import { add, makeVisible } from '../../lib/store/write/add.ts';
import { folderBackend } from '../support/backends.ts';
import { range } from '../support/records.ts';

async function openCounting() {
  const env = folderBackend.newEnv();
  const report = vi.fn();
  const runtime = await openRuntime(readSettings(env), env, { report });
  onTestFinished(() => runtime.objects.close());
  await createStore(runtime, 'run');
  const sealer = sharedSealer(runtime);
  return {
    runtime,
    write: (id: string) => add(runtime, 'run', [{ id, rollout_id: id }]),
    show: makeVisible.bind(undefined, runtime, sealer),
    flushes: () => report.mock.calls.filter(([event]) => event === 'lag_measured').length,
  };
}

test('writes that the running flush takes along need no other', async () => {
  const { write, show, flushes } = await openCounting();
  const writes = await Promise.all(range(8).map((index) => write(`${index}`)));
  expect(await Promise.all(writes.map(show))).toMatchObject(range(8).map(() => ({ visible: true, version: 8 })));
  expect(flushes()).toBe(1);
});

test('writes that the running flush has missed share the next', async () => {
  const { runtime, write, show, flushes } = await openCounting();
  const writeTable = runtime.tables.write.bind(runtime.tables);
  let late: ReturnType<typeof show>[] = [];
  vi.spyOn(runtime.tables, 'write').mockImplementationOnce(async (...args) => {
    late = (await Promise.all(range(8).map((index) => write(`late-${index}`)))).map(show);
    return writeTable(...args);
  });
  await show(await write('first'));
  expect(await Promise.all(late)).toMatchObject(range(8).map(() => ({ visible: true, version: 9 })));
  expect(flushes()).toBe(2);
});
