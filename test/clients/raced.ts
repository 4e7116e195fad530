import { readdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { RolloutClient, type StoreClient } from '../../clients/typescript/index.ts';
import { folderBackend, newFolder } from '../support/backends.ts';
import { record } from '../support/records.ts';
import { serve } from '../support/serve.ts';

/** A store named `run`, whose add of the record `late` was acknowledged, and reached the WAL only after a rewind. */
export async function raced(): Promise<{ url: string; worker: StoreClient; writeToken: string }> {
  const env = folderBackend.newEnv();
  const { url } = await serve(env);
  const worker = await new RolloutClient({ url }).createStore('run');
  await worker.add([record('early', { step: 1 })], { flush: true });
  const wal = join(env.ROLLOUT_STORAGE_URI as string, 'wal');
  const segments = (): string[] =>
    readdirSync(wal, { recursive: true, encoding: 'utf8' }).filter((path) => path.endsWith('.arrow'));
  const before = segments();
  const { write_tokens } = await worker.add([record('late', { step: 2 })]);
  const [segment, aside] = [
    join(wal, segments().find((path) => !before.includes(path)) as string),
    join(newFolder(), 'late'),
  ];
  renameSync(segment, aside);
  await new RolloutClient({ url }).store('run').rewind({ step: 2 });
  renameSync(aside, segment);
  return { url, worker, writeToken: write_tokens[0] as string };
}
