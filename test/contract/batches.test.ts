import { expect, onTestFinished, test } from 'vitest';
import { type ListOptions, RolloutStore } from '../../lib/index.ts';
import { decodeRows } from '../../lib/record/arrow/decode.ts';
import { describeBackends } from '../support/backends.ts';
import { asRead, record, records, tokenRecord } from '../support/records.ts';

describeBackends("the library's batches()", (backend) => {
  test('yields what list answers, as Arrow', async () => {
    const store = await RolloutStore.open({ name: 'run', env: backend.newEnv() });
    onTestFinished(() => store.close());
    await store.add([...records('base', 3, { step: 1 }), tokenRecord('tokens', 50)]);
    await store.cleanup();
    await store.add([...records('late', 3, { step: 2 }), record('last', { step: 1 })]);

    const cases: [ListOptions, number][] = [
      [{ consistent: true }, 8],
      [{ from: 2, as_of: 6, columns: ['step'] }, 4],
      [{ filters: { step: 1 }, from: 1 }, 3],
    ];
    for (const [options, count] of cases) {
      const read = [];
      for await (const batch of store.batches(options)) read.push(...decodeRows([batch]).map(asRead));
      expect(read).toHaveLength(count);
      expect(read).toEqual((await store.list(options)).records);
    }
    await expect(store.add([record('bad', { output_tokens: [1, 1.5] })])).rejects.toThrow(
      'records[0].output_tokens[1]',
    );
    await expect(store.add([record('bad', { advantages: [1e39] })])).rejects.toThrow('records[0].advantages[0]');
  });
});
