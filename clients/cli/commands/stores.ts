import pMap from 'p-map';
import { type Asking, answer, confirm, connect, connectTo, defineCommand, flushFully, yesOption } from '../command.ts';
import { counted, table } from '../terminal.ts';

defineCommand('create <store>', 'create an empty store', ['create run-1']).action(async (name: string) => {
  const store = await (await connect()).createStore(name);
  await answer(await store.info(), `Created ${name}.`);
});

defineCommand('stores', 'list the stores and their sizes', ['stores']).action(async () => {
  const client = await connect();
  const describe = async (store: { name: string; uri: string }) => {
    const { version, row_count } = await client.store(store.name).observe();
    return { ...store, version, row_count };
  };
  const stores = await pMap(await client.listStores(), describe, { concurrency: 8 });
  const rows = stores.map(({ name, row_count }) => ({ name, records: row_count }));
  await answer({ stores }, rows.length > 0 ? table(['name', 'records'], rows, ['name']) : 'There are no stores yet.');
});

defineCommand('delete <store>', 'delete a store and all its records', ['delete run-1', 'delete run-1 --yes --purge'])
  .option('--purge', 'remove its bytes now, and not at the next cleanup')
  .addOption(yesOption())
  .action(async (name: string, { purge, yes }: Asking & { purge?: boolean }) => {
    const client = await connect();
    await confirm({ yes }, async () => {
      const { row_count, unflushed_rows } = await client.store(name).observe();
      return `Delete ${name} and its ${counted(row_count + unflushed_rows, 'record')} for good?`;
    });
    const deleted = await client.deleteStore(name);
    if (purge) await client.purgeStore(name);
    const purge_within_secs = purge ? 0 : deleted.purge_within_secs;
    await answer({ deleted: name, purge_within_secs }, `Deleted ${name}. ${whenGone(name, purge_within_secs)}`);
  });

defineCommand('purge <store>', 'remove the bytes of a deleted store now; a live store is left alone', [
  'purge run-1',
]).action(async (name: string) => {
  const result = await (await connect()).purgeStore(name);
  await answer(
    result,
    result.purged_stores > 0
      ? `Purged ${counted(result.purged_stores, 'deleted store')} named ${name}.`
      : `No deleted store named ${name} has bytes left.`,
  );
});

defineCommand('observe <store>', 'count the records, unflushed ones included', ['observe run-1']).action(
  async (name: string) => {
    const observation = await (await connectTo(name)).observe();
    const { tables: _tables, ...counts } = {
      ...observation,
      last_updated: new Date(observation.last_updated).toISOString(),
    };
    await answer(
      observation,
      table(
        ['field', 'value'],
        Object.entries(counts).map(([field, value]) => ({ field, value })),
        ['value'],
      ),
    );
  },
);

defineCommand('flush <store>', 'make every acknowledged record visible', ['flush run-1']).action(
  async (name: string) => {
    const result = await flushFully(await connectTo(name));
    await answer(result, `Sealed ${counted(result.sealed_rows, 'record')}; the version is ${result.version}.`);
  },
);

defineCommand('cleanup <store>', 'seal, merge and sweep now', ['cleanup run-1']).action(async (name: string) => {
  const store = await connectTo(name);
  const total = await store.cleanup();
  while (!total.complete) {
    const { sealed_rows, merged_generations, ...latest } = await store.cleanup();
    Object.assign(total, latest);
    total.sealed_rows += sealed_rows;
    total.merged_generations += merged_generations;
  }
  const done = `Sealed ${counted(total.sealed_rows, 'record')} and merged ${counted(total.merged_generations, 'generation')}`;
  await answer(total, `${done}; the version is ${total.version}.`);
});

function whenGone(name: string, secs: number | null | undefined): string {
  if (secs === 0) return 'Its bytes are gone.';
  const cure = `"purge ${name}" removes them now`;
  if (secs === null) return `Its bytes stay, since no cleanup is scheduled; ${cure}.`;
  return `Its bytes go at the next cleanup${secs === undefined ? '' : `, within ${secs} s`}; ${cure}.`;
}
