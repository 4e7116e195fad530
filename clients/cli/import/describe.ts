import { counted, table } from '../terminal.ts';
import type { Figures, ImportResult } from './report.ts';

const COLUMNS = ['format', 'dataset', 'rollouts', 'groups', 'steps', 'mean reward', 'no reward'];
const MAX_DATASETS = 20;

export const describeChanged = (rollouts: number): string =>
  `${counted(rollouts, 'rollout')} that an earlier import stored would now be read differently, by this version or with ` +
  'these flags. The store keeps the earlier reading, and has no second copy. For the new one, import into a new store.';

/** The closing summary. */
export function describeImport(result: ImportResult, isDryRun: boolean): string {
  const { store, files, formats, rollouts, records, new_records, conflicting_records, changed_rollouts, error_count } =
    result;
  if (records === 0) return isDryRun ? 'Would import nothing.' : 'Imported nothing.';
  const what = `${counted(rollouts, 'rollout')} from ${counted(files, 'file')} (${formats.join(', ')}) into ${store}: ${counted(records, 'record')}`;
  const rows = result.summary.flatMap(({ datasets, ...all }) =>
    datasets.length > MAX_DATASETS ? [{ ...all, dataset: counted(datasets.length, 'dataset') }] : datasets,
  );
  const lines = [
    isDryRun
      ? `Would import ${what}. Nothing was sent.`
      : `Imported ${what}, ${new_records.toLocaleString('en-US')} new.`,
    table(COLUMNS, rows.map(rowOf)),
  ];
  if (result.replaced_rollouts > 0)
    lines.push(`They replace ${counted(result.replaced_rollouts, 'rollout')} of an earlier attempt.`);
  if (changed_rollouts > 0) lines.push(describeChanged(changed_rollouts));
  if (conflicting_records > 0)
    lines.push(
      `For ${counted(conflicting_records, 'record')}, the store has other content under that id, and keeps it.`,
    );
  if (error_count > 0)
    lines.push(`${counted(error_count, 'error')}; everything else ${isDryRun ? 'would be' : 'was'} imported.`);
  return lines.join('\n');
}

function rowOf({ steps, first_step, last_step, reward_mean, without_reward, ...rest }: Figures): object {
  const range = steps > 1 ? `${first_step} to ${last_step}` : `step ${first_step}`;
  const mean = reward_mean === null ? null : String(Number(reward_mean.toFixed(6)));
  return { ...rest, steps: steps > 0 ? `${steps} (${range})` : null, 'mean reward': mean, 'no reward': without_reward };
}
