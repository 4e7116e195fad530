import { expect, test, vi } from 'vitest';
import { functionTableRuntime } from '../../lib/lambda/table-runtime.ts';
import { readSnapshot } from '../../lib/store/state/snapshot.ts';
import { behindProxy, startInstance } from '../faults/instance.ts';
import { describeS3, newFolder } from '../support/backends.ts';
import { range, record } from '../support/records.ts';

describeS3("a function's tables", (backend) => {
  test('are read 32 at a time, however many reads a query asks for', async () => {
    const [proxy, env] = await behindProxy(backend.newEnv());
    const writer = await startInstance(env);
    await (await writer.api.createStore()).add([record('one')], { flush: true });
    const [{ path = '' } = {}] = (await readSnapshot(await writer.open())).manifest.tables;
    vi.stubEnv('TMPDIR', newFolder());
    const { tables, objects } = functionTableRuntime(env);
    const read = () => tables.read(path, ['content'], { offset: 0, count: 1 });
    await read();

    let [waiting, most] = [0, 0];
    proxy.rule = () => {
      most = Math.max(most, ++waiting);
      setTimeout(() => waiting--, 400);
      return { kind: 'delay', ms: 400 };
    };
    await Promise.all(range(64).map(read)).finally(() => objects.close());
    expect(most).toBeGreaterThan(1);
    expect(most).toBeLessThanOrEqual(32);
  });
});
