import { expect, test } from 'vitest';
import { manifestKey } from '../../lib/format/keys.ts';
import { describeBackends, folderBackend } from '../support/backends.ts';
import { range, record, records } from '../support/records.ts';
import { sized } from '../support/size.ts';
import { type Instance, startInstance } from './instance.ts';
import { drain, expectRecords } from './outcome.ts';

const MAX_MANIFEST_BYTES = 16 * 1024;

async function expectSmall({ api, runtime }: Instance, maxTables: number): Promise<void> {
  expect((await api.store().observe()).fragment_count).toBeLessThanOrEqual(maxTables);
  expect((await runtime.objects.head(manifestKey('run')))?.bytes).toBeLessThan(MAX_MANIFEST_BYTES);
}

test('many one-record flush=true writes leave few tables and a small manifest', { timeout: 200_000 }, async () => {
  const env = folderBackend.newEnv();
  const instance = await startInstance(env);
  const store = await instance.api.createStore();
  const sent = range(sized(60, 250)).map((at) => record(`one-${at}`));
  for (const [at, one] of sent.entries()) {
    await store.add([one], { flush: true });
    // The run then spans many grace periods, so tables are retired and swept all along.
    instance.skip(instance.runtime.graceMs / 100);
    if (at % 15 === 0) await expectSmall(instance, 40);
  }
  await expectRecords(await drain(env, instance), sent);
});

describeBackends('merges of mixed sizes', (backend) => {
  test('alternating tiny and huge merges leave few tables and a small manifest', async () => {
    const env = backend.newEnv();
    const instance = await startInstance(env);
    const store = await instance.api.createStore();
    const batches = range(sized(6, 12)).map((at) =>
      at % 2 === 0 ? records(`tiny-${at}`, 1) : records(`huge-${at}`, 100, { content: 'long '.repeat(1000) }),
    );
    for (const batch of batches) {
      await store.add(batch);
      await store.cleanup();
      await expectSmall(instance, 10);
    }
    await expectRecords(await drain(env), batches.flat());
  });
});
