import { readFileSync } from 'node:fs';
import { Option } from 'commander';
import { naming } from '../../../lib/record/bad-value.ts';
import { scanBody } from '../../../lib/record/json/encoding.ts';
import { JsonText, readJsonText } from '../../../lib/record/json/values.ts';
import type { RunEntry } from '../../../lib/shapes/catalog.ts';
import type { CreateOptions, StoreInfo, StoreSearch, UpdateOptions } from '../../typescript/index.ts';
import {
  type Asking,
  answer,
  argumentParser,
  commaList,
  confirm,
  connect,
  connectTo,
  defineCommand,
  flushFully,
  storedAs,
  yesOption,
} from '../command.ts';
import { counted, jsonLine, table, visible } from '../terminal.ts';

const jsonOption = (flag: string, description: string): Option =>
  new Option(`${flag} <json>`, `${description}, as JSON or @FILE`).argParser(
    argumentParser((text) => {
      const scanner = scanBody(text.startsWith('@') ? readFileSync(text.slice(1)) : Buffer.from(text));
      return naming('JSON', () => {
        const json = readJsonText(scanner);
        scanner.finish();
        return new JsonText(json);
      });
    }),
  );

const tagsOption = (name: string, flag: string, description: string): Option =>
  storedAs(
    name,
    new Option(`${flag} <tags>`, `${description}; repeat it, or put commas between them`).argParser(
      (text, earlier: string[] = []) => [...earlier, ...commaList(text)],
    ),
  );

defineCommand('create <store>', 'create an empty store', [
  'create run-1',
  'create run-2 --tag sweep --config @args.json',
])
  .addOption(jsonOption('--config', "the run's settings"))
  .addOption(tagsOption('tags', '--tag', 'its tags'))
  .action(async (name: string, options: CreateOptions) => {
    const store = await (await connect()).createStore(name, options);
    await answer(await store.info(), `Created ${name}.`);
  });

defineCommand('stores', 'list the stores, with their sizes and how far each run has come', [
  'stores',
  'stores --tag sweep --search qwen',
])
  .addOption(tagsOption('tag', '--tag', 'only those with all these tags'))
  .option('--search <words>', 'only those with each of these words in their name or a tag')
  .action(async (search: StoreSearch) => {
    const stores = await (await connect()).listRuns(search);
    const none = Object.keys(search).length > 0 ? 'No store matches.' : 'There are no stores yet.';
    await answer({ stores }, stores.length > 0 ? tableOf(stores) : none);
  });

defineCommand('info <store>', "show a store's tags and config", ['info run-1', 'info run-1 --json']).action(
  async (name: string) => answerInfo(await (await connectTo(name)).info()),
);

defineCommand('update <store>', "change a store's tags and config", [
  'update run-1 --tag best --untag running',
  `update run-1 --merge-config '{"note":"lower KL"}'`,
])
  .addOption(jsonOption('--config', 'replace the whole config'))
  .addOption(jsonOption('--merge-config', 'set these keys of the config'))
  .addOption(tagsOption('addTags', '--tag', 'add tags'))
  .addOption(tagsOption('removeTags', '--untag', 'remove tags'))
  .action(async (name: string, options: UpdateOptions, command) => {
    if (Object.keys(options).length === 0) command.error('error: give --config, --merge-config, --tag or --untag');
    await answer(await (await connectTo(name)).update(options), `Updated ${name}.`);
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

/** A column that no store has a value for is left out. */
function tableOf(stores: readonly RunEntry[]): string {
  const rows = stores.map(({ name, row_count, last_step, tags, error }) => ({
    name,
    records: row_count,
    step: last_step?.step,
    reward: last_step?.reward,
    tags: tags.join() || undefined,
    error,
  }));
  const columns = Object.keys(rows[0] ?? {}).filter((name) => rows.some((row) => Reflect.get(row, name) !== undefined));
  return table(columns, rows, ['name', 'tags', 'error']);
}

function answerInfo(info: StoreInfo): Promise<void> {
  const { config, tags, ...rest } = info;
  const lines = Object.entries({
    ...rest,
    tags: tags.join(', ') || '-',
    config: config === null ? '-' : jsonLine(config),
  });
  return answer(info, () => visible(lines.map(([field, value]) => `${field.padEnd(9)}${value}`).join('\n')));
}
