import { InvalidArgumentError, Option } from 'commander';
import { isMetricColumn } from '../../../lib/record/rollout-fields.ts';
import { type AnyStatsRow, GroupKey, STATS_KEYS, type StatsBy, type StatsOptions } from '../../../lib/shapes/reads.ts';
import { answer, asOfOption, commaList, connectTo, defineCommand, wholeNumber } from '../command.ts';
import { filtersAsWhereOption, whereOption } from '../filter-options.ts';
import { table } from '../terminal.ts';

const COLUMNS = [
  'rollouts',
  'mean',
  'std',
  'min',
  'max',
  'output_tokens_mean',
  'sequences_mean',
  'groups',
  'flat_groups',
  'non_finite',
  'unrewarded',
  'best_reward_mean',
];
const KEYS = `${STATS_KEYS.join(', ')}, metrics.NAME`;
const GROUP_KEY = Object.keys(GroupKey.shape);

defineCommand('stats <store>', 'summarize the rewards, the metrics and the stop reasons', [
  'stats run-1',
  'stats run-1 --by step,dataset --where stop_reason=length',
  'stats run-1 --by group --where step=40 --order reward --limit 10',
  'stats run-1 --by metrics.hacked',
])
  .addOption(whereOption())
  .addOption(filtersAsWhereOption())
  .addOption(
    new Option('--by <keys>', `one of ${KEYS}, or several with commas`).argParser(statsKeys).default(['step'], 'step'),
  )
  .addOption(new Option('--order <order>', 'sort by the mean reward').choices(['reward', '-reward']))
  .option('-n, --limit <count>', 'the most rows to print', wholeNumber)
  .option('--offset <count>', 'how many rows to skip', wholeNumber)
  .addOption(asOfOption())
  .action(async (name: string, { by, ...options }: StatsOptions & { by: StatsBy[] }) => {
    const store = await connectTo(name);
    const rows = await store.stats({ ...options, by: by.length === 1 ? by[0] : by });
    await answer({ rows }, () =>
      rows.length > 0 ? statsTable(by, rows) : 'No visible rollout that matches has a reward or a metric.',
    );
  });

function statsKeys(text: string): string[] {
  const keys = commaList(text);
  if (keys.every((key) => isMetricColumn(key) || STATS_KEYS.some((known) => known === key))) return keys;
  throw new InvalidArgumentError(`Choose from ${KEYS}.`);
}

/** A column for each part of the key, for each metric's mean, and for each stop reason's count. */
function statsTable(by: readonly string[], rows: readonly AnyStatsRow[]): string {
  const keyColumns = by[0] === 'group' ? GROUP_KEY : by;
  const keyOf = ({ key }: AnyStatsRow): object =>
    by[0] === 'group' ? Object(key) : Object.fromEntries(by.map((name, at) => [name, [key].flat()[at]]));
  const extras = rows.map(({ metrics, stop_reasons }) =>
    Object.fromEntries([
      ...Object.entries(metrics).map(([name, { mean }]) => [`metrics.${name}`, mean]),
      ...Object.entries(stop_reasons).map(([name, count]) => [`stop.${name}`, count]),
    ]),
  );
  const extraColumns = [...new Set(extras.flatMap(Object.keys))].sort();
  const flat = rows.map((row, at) => ({ ...row, ...row.reward, ...extras[at], ...keyOf(row) }));
  const hasBranches = rows.some(({ sequences_mean }) => Number(sequences_mean) > 1);
  const columns = COLUMNS.filter((name) => hasBranches || name !== 'sequences_mean');
  return table([...new Set([...keyColumns, ...columns, ...extraColumns])], flat, keyColumns);
}
