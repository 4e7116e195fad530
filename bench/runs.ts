// Stores of a real run's size, and questions to them.

import { execFile } from 'node:child_process';
import { existsSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { buildSync } from 'esbuild';
import pMap from 'p-map';
import type { Environment } from '../lib/base/settings.ts';
import { FolderStore } from '../lib/storage/folder.ts';
import { listAll } from '../lib/storage/object-store.ts';
import { S3Store } from '../lib/storage/s3.ts';
import { parseS3Location } from '../lib/storage/s3-location.ts';
import { PROJECT_ROOT } from '../test/support/tools.ts';
import type { Result } from './measure.ts';
import type { ReadCost } from './read-process.ts';
import { create, type Rig, STORE } from './rig.ts';
import { type RunShape, writeRun } from './run-workload.ts';

/** Bundled, as a function is. It lies where it can find the packages, this one included. */
const READER = join(PROJECT_ROOT, '.tools/read-process.mjs');

export interface StoredRun {
  readonly folder: string;
  readonly env: Environment;
}

export class Runs {
  readonly #rig: Rig;
  readonly #root: string;

  constructor(rig: Rig) {
    this.#rig = rig;
    this.#root = rig.keepIn ?? mkdtempSync(join(tmpdir(), 'rollout-store-runs-'));
    buildSync({
      entryPoints: [join(PROJECT_ROOT, 'bench/read-process.ts')],
      outfile: READER,
      bundle: true,
      platform: 'node',
      format: 'esm',
      packages: 'external',
      banner: {
        js: "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);",
      },
    });
  }

  /** Builds the run in a folder, unless it is there from before, and copies it to MinIO. */
  async store(shape: RunShape): Promise<StoredRun> {
    const folder = join(this.#root, Object.values(shape).join('-'));
    if (!existsSync(folder)) {
      rmSync(`${folder}.partial`, { recursive: true, force: true });
      const store = await create({ ROLLOUT_STORAGE_URI: `${folder}.partial` });
      await writeRun(store, shape);
      await store.objects.close();
      renameSync(`${folder}.partial`, folder);
    }
    const env = this.#rig.newEnv();
    const source = new FolderStore(folder, { readOnly: true });
    const target = new S3Store(parseS3Location(env.ROLLOUT_STORAGE_URI, { ...env, ...this.#rig.directEnv }));
    const copy = async ({ key }: { key: string }): Promise<void> =>
      target.put(key, (await source.get(key)) as Uint8Array);
    await pMap(await listAll(source, ''), copy, { concurrency: 4 });
    await Promise.all([source.close(), target.close()]);
    return { folder, env };
  }

  /** The sample with the median time. Each is a new process, and must answer at least `leastItems`. */
  async ask({ env }: StoredRun, route: string, query: object, leastItems: number, samples = 1): Promise<ReadCost> {
    const spelled = Object.entries(query).map(([name, value]): [string, string] => [
      name,
      typeof value === 'object' ? JSON.stringify(value) : String(value),
    ]);
    const path = `${STORE}/${route}?${new URLSearchParams(spelled)}`;
    const costs: ReadCost[] = [];
    for (let sample = 0; sample < samples; sample++) {
      await this.#rig.delay(this.#rig.delayMs);
      const cost: ReadCost = JSON.parse((await promisify(execFile)(process.execPath, [READER, path], { env })).stdout);
      if (cost.items < leastItems) throw new Error(`${path} answered ${cost.items} items, and not ${leastItems}`);
      costs.push(cost);
    }
    return costs.sort((a, b) => a.ms - b.ms)[samples >> 1] as ReadCost;
  }

  close(): void {
    if (!this.#rig.keepIn) rmSync(this.#root, { recursive: true });
  }
}

export function withRuns(work: (rig: Rig, runs: Runs) => Promise<Result[]>): (rig: Rig) => Promise<Result[]> {
  return (rig) => {
    const runs = new Runs(rig);
    return work(rig, runs).finally(() => runs.close());
  };
}
