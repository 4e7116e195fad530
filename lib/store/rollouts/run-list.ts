// The list of stores with how far each run has come, so that nobody has to ask about them one by one.

import { hasCode, messageOf } from '../../base/errors.ts';
import { rangeOf, sum } from '../../base/lists.ts';
import { nameOf } from '../../format/keys.ts';
import { type Manifest, rowCountOf, versionOf } from '../../format/manifest.ts';
import type { LastStep, RunEntry, RunList } from '../../shapes/catalog.ts';
import { listAllFolders } from '../../storage/object-store.ts';
import { observe } from '../read/observe.ts';
import { type Listing, pageOfStores } from '../read/store-list.ts';
import { readView, type View, viewOf } from '../read/view.ts';
import { Pace } from '../search/pace.ts';
import type { TableRuntime, TableStore } from '../state/runtime.ts';
import { computeStats } from './stats/stats.ts';
import { parseWhere } from './where.ts';

/** Each may hold two blocks in memory. */
const RUNS_AT_ONCE = 8;
const MS_PER_RUN = 10_000;
/** How far below the greatest step to look, in turn. The latest may await their grades, or a rewind may have hidden them. */
const REACHES = [1, 32, 1024, Number.POSITIVE_INFINITY];

export async function listRuns(
  runtime: TableRuntime,
  listing: Pick<Listing<never>, 'query' | 'reaches' | 'deadline'>,
): Promise<RunList> {
  const withSegments = new Set(await listAllFolders(runtime.objects, 'wal/'));
  const describe = async (manifest: Manifest): Promise<Partial<RunEntry>> => {
    const { storeId } = manifest;
    const { row_count, unflushed_rows, bytes, version, last_updated } = withSegments.has(storeId)
      ? await observe(runtime, nameOf(storeId))
      : countsOfIdle(manifest);
    return {
      row_count,
      unflushed_rows,
      bytes,
      version,
      last_updated,
      ...(await progressOf({ ...runtime, storeId }, manifest)),
    };
  };
  return pageOfStores(runtime, { ...listing, atOnce: RUNS_AT_ONCE, describe });
}

const countsOfIdle = (manifest: Manifest) => ({
  row_count: rowCountOf(manifest),
  unflushed_rows: 0,
  bytes: sum(manifest.tables, ({ bytes }) => bytes),
  version: versionOf(manifest),
  last_updated: manifest.updatedMs,
});

async function progressOf(store: TableStore, manifest: Manifest): Promise<Pick<RunEntry, 'last_step' | 'error'>> {
  const key = `${store.storeId} ${versionOf(manifest)} ${manifest.hidings ?? 0}`;
  const known = store.lastSteps.get(key);
  if (known) return known;
  const pace = new Pace({ signal: AbortSignal.timeout(MS_PER_RUN) });
  try {
    const view = await viewOf(store, manifest);
    const found = { last_step: await pace.race(readView(view, (now) => lastStepOf(now, pace))) };
    store.lastSteps.set(key, found);
    return found;
  } catch (error) {
    if (hasCode(error, 'TOO_LARGE')) return { error: 'Its last step takes too long to find; run cleanup on it' };
    if (hasCode(error, 'INTERNAL')) return { error: messageOf(error) };
    throw error;
  }
}

async function lastStepOf(view: View, pace: Pace): Promise<LastStep | undefined> {
  const steps = rangeOf(view.tables.flatMap((table) => table.steps ?? []));
  if (!steps) return undefined;
  const [least, greatest] = steps;
  for (const gte of new Set(REACHES.map((reach) => Math.max(least, greatest - reach)))) {
    const where = parseWhere(JSON.stringify({ step: { gte } }));
    const last = (await computeStats(view, { by: ['step'], where }, pace)).items.findLast(
      ({ rollouts }) => rollouts > 0,
    );
    if (last) return { step: last.key as number, reward: last.reward.mean, rollouts: last.rollouts };
  }
  return undefined;
}
