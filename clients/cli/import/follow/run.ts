import { existsSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode, invalid, messageOf } from '../../../../lib/base/errors.ts';
import type { RolloutClient } from '../../../typescript/client.ts';
import type { Progress } from '../../progress.ts';
import { counted } from '../../terminal.ts';
import { describeChanged } from '../describe.ts';
import type { DumpOptions } from '../dump.ts';
import { type ImportResult, Report } from '../report.ts';
import { findSources } from '../sources.ts';
import { Follower } from './follower.ts';

const [MIN_PAUSE_MS, MAX_PAUSE_MS] = [1000, 10_000];

/** Imports what a trainer writes until `stop` is signalled, and then once more what is there. */
export async function followFolders(
  client: RolloutClient,
  store: string,
  paths: readonly string[],
  options: DumpOptions,
  progress: Pick<Progress, 'warn'>,
  stop: AbortSignal,
): Promise<ImportResult> {
  for (const path of paths) {
    // A trainer makes its folder when it first writes there.
    if (path === '-' || statSync(path, { throwIfNoEntry: false })?.isDirectory() === false)
      throw invalid(`--follow: ${path} is not a folder; give the folder that the trainer writes to`);
    if (!existsSync(dirname(resolve(path)))) throw invalid(`${path}: no such file or folder`);
    progress.warn(`Following ${path}${existsSync(path) ? '' : ', which does not exist yet'}. Stop with Ctrl-C.`);
  }
  const report = new Report(progress);
  const follower = new Follower(client, store, options, report);
  let [outage, said] = ['', { ...report.counts }];
  for (let isLast = false; !isLast; ) {
    isLast = stop.aborted;
    const startedMs = Date.now();
    try {
      await follower.pass(await findSources(paths.filter((path) => existsSync(path))));
      if (outage) progress.warn('The store answers again.');
      outage = '';
    } catch (error) {
      // A folder may be removed while it is listed.
      if (!hasCode(error, 'OVERLOADED', 'INTERNAL', 'ENOENT')) throw error;
      if (!hasCode(error, 'ENOENT')) {
        if (!outage) progress.warn(`${messageOf(error)}. Trying again until it works.`);
        outage = messageOf(error);
      }
    }
    const { new_records, changed_rollouts } = report.counts;
    if (new_records > said.new_records)
      progress.warn(
        `Added ${counted(new_records - said.new_records, 'record')}; ${counted(report.rollouts, 'rollout')} so far.`,
      );
    if (changed_rollouts > said.changed_rollouts)
      progress.warn(describeChanged(changed_rollouts - said.changed_rollouts));
    said = { ...report.counts };
    const pauseMs = Math.min(MAX_PAUSE_MS, Math.max(MIN_PAUSE_MS, Date.now() - startedMs));
    await sleep(pauseMs, undefined, { signal: stop }).catch(() => {});
  }
  if (outage) report.fail(`Not everything was sent: ${outage}. Run the command again.`);
  follower.close();
  return report.close(store);
}
