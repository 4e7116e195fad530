import type { StoreClient } from '../../typescript/store-client.ts';
import { answer, connect, defineCommand, flushFully } from '../command.ts';
import { type DemoRun, demoRun, RESUMED_STEP } from '../demo/run.ts';
import { counted } from '../terminal.ts';

const STORE = 'synthetic-demo';
/** The same run without the hack, to compare with. */
const BASELINE = 'synthetic-baseline';

defineCommand('demo', `fill the stores ${STORE} and ${BASELINE} with made-up runs, to look at`, ['demo']).action(
  async () => {
    const client = await connect();
    const create = (name: string, sandbox: object): Promise<StoreClient> =>
      client.createStore(name, { existOk: true, tags: ['synthetic'], config: { model: 'none', sandbox } });
    const filled = await fill(await create(STORE, { passes_on: 'exit status 0' }), demoRun());
    const baseline = await fill(
      await create(BASELINE, { passes_on: 'a report of each test' }),
      demoRun({ isHacked: false }),
    );
    const url = `${client.transport.url}/#/${STORE}`;
    const lines = [
      `${STORE} holds a synthetic run: ${describe(filled)}.`,
      `${BASELINE} holds one to compare it with: ${describe(baseline)}.`,
      `The first was resumed at step ${RESUMED_STEP}, and learns to cheat. Search it for sys.exit to see when.`,
      'No model wrote their rollouts, or their label "hacked".',
      `See it at ${url}`,
    ];
    await answer({ store: STORE, ...filled, url }, lines.join('\n'));
  },
);

const describe = ({ records, new_records }: Awaited<ReturnType<typeof fill>>): string =>
  `${counted(records, 'record')}, ${new_records.toLocaleString('en-US')} new`;

async function fill(store: StoreClient, { records, abandoned, tokenizer }: DemoRun) {
  // Sending everything again would be harmless, but would show in the store's count of duplicates.
  const stored = new Set<unknown>();
  for await (const { id } of store.records({ columns: ['id'], consistent: true })) stored.add(id);
  const missing = records.filter(({ id }) => !stored.has(id));
  // Only an empty store is rewound, so that nothing which somebody added is hidden.
  const isResumed = stored.size === 0 && abandoned.length > 0;
  const early = isResumed ? missing.findIndex(({ step }) => step === RESUMED_STEP) : 0;
  if (isResumed) {
    await store.add([...missing.slice(0, early), ...abandoned]);
    await store.rewind({ step: RESUMED_STEP });
  }
  if (missing.length > 0) await store.add(missing.slice(early));
  await store.setTokenizer(JSON.stringify(tokenizer));
  await flushFully(store);
  return { records: records.length, new_records: missing.length };
}
