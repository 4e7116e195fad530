import { quote, RolloutStoreError } from '../../../lib/base/errors.ts';
import { MESSAGE_COLUMNS } from '../../../lib/shapes/message.ts';
import type { RolloutOptions } from '../../../lib/shapes/reads.ts';
import {
  answer,
  answerPage,
  asOfOption,
  commaList,
  connectTo,
  defineCommand,
  wantsJson,
  wholeNumber,
} from '../command.ts';
import { whereOption } from '../filter-options.ts';
import { table } from '../terminal.ts';
import { transcript } from '../transcript.ts';

const SUMMARY = ['rollout_id', 'step', 'problem_id', 'reward', 'stop_reason', 'num_records', 'num_output_tokens'];

defineCommand('rollouts <store>', 'list rollouts, one row each, with their latest grades', [
  `rollouts run-1 --where stop_reason=length --where 'step>=10'`,
  'rollouts run-1 --where step=40 --order reward --limit 10',
  `rollouts run-1 --where 'any.text*~sys\\.exit\\(\\d\\)' --columns rollout_id,reward,metrics.format`,
])
  .addOption(whereOption())
  .option('-c, --columns <names>', 'the columns to read, with commas', commaList)
  .option('--order <column>', 'a number column or metrics.NAME; -reward puts the highest first')
  .option('-n, --limit <count>', 'the most to list; export --rollouts writes them all', wholeNumber, 50)
  .option('--from <cursor>', 'where to go on; without --order, a position', wholeNumber)
  .option('--offset <count>', 'how many to skip', wholeNumber)
  .addOption(asOfOption())
  .action(async (name: string, { columns, ...options }: RolloutOptions) => {
    const ordered = options.order?.replace(/^-/, '');
    const shown = columns ?? [...new Set(ordered ? [...SUMMARY, ordered] : SUMMARY)];
    const store = await connectTo(name);
    const page = await store.listRollouts({ ...options, columns: wantsJson() ? columns : shown });
    await answerPage(page, `--from ${page.next}`, () =>
      page.rollouts.length > 0 || page.has_more
        ? table(shown, page.rollouts, ['rollout_id'])
        : 'No visible rollout matches.',
    );
  });

defineCommand('show <store> <rollout-id>', 'print a rollout as a transcript', ['show run-1 r1'])
  .addOption(asOfOption())
  .action(async (name: string, rolloutId: string, { as_of }: RolloutOptions) => {
    const store = await connectTo(name);
    const where = { rollout_id: { eq: rolloutId } };
    const { rollouts, version } = await store.listRollouts({ where, as_of, limit: 1 });
    const [rollout] = rollouts;
    if (!rollout) {
      throw new RolloutStoreError(
        'NOT_FOUND',
        `${name} has no visible rollout ${quote(rolloutId)}; "rollouts ${name}" shows their ids`,
      );
    }
    const records = await store.trajectory(rolloutId, {
      as_of: version,
      columns: wantsJson() ? undefined : MESSAGE_COLUMNS,
    });
    await answer({ records }, () => transcript(rollout, records));
  });
