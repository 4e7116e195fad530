import { Option } from 'commander';
import { labelIn, numberIn } from '../../../lib/shapes/typed-grade.ts';
import { answer, argumentParser, connectTo, defineCommand, program } from '../command.ts';
import { counted } from '../terminal.ts';

interface Flags {
  readonly reward?: number;
  readonly metric?: Record<string, number | null>;
  readonly exclude?: string;
  readonly include?: boolean;
  readonly note?: string;
  readonly grader?: string;
}

const readReward = argumentParser((text) => numberIn(text, 'The reward'));
const addMetric = argumentParser<Flags['metric']>((text, earlier) => ({
  ...earlier,
  ...Object.fromEntries([labelIn(text)]),
}));

defineCommand('annotate <store> <rollout-id...>', 'regrade, label or exclude rollouts, or leave a note', [
  `annotate run-1 r1 r2 --reward 0 --metric hacked=1 --note 'Calls sys.exit'`,
  `annotate run-1 r3 --exclude 'The sandbox was down'`,
])
  .option('--reward <number>', 'the new reward', readReward)
  .option('--metric <name=value>', 'a number, true, false, or null to unset it; repeat it to add more', addMetric)
  .option('--exclude <reason>', 'leave it out of training')
  .addOption(new Option('--include', 'take it into training again').conflicts('exclude'))
  .option('--note <text>', 'shown in the transcript')
  .option('--grader <id>', 'who says so')
  .action(async (name: string, rolloutIds: string[], flags: Flags) => {
    const { reward, metric: metrics, exclude, include, note: content, grader: grader_id } = flags;
    const include_in_training = exclude === undefined ? include : false;
    const fields = { reward, metrics, include_in_training, exclude_reason: exclude, content };
    if (Object.values(fields).every((value) => value === undefined))
      program.error('error: give at least one of --reward, --metric, --exclude, --include and --note');
    const store = await connectTo(name);
    const added = await store.annotate([...new Set(rolloutIds)], { ...fields, grader_id }, { flush: true });
    await answer(added, `Annotated ${counted(added.ids.length, 'rollout')}.`);
  });
