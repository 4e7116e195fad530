import { Option } from 'commander';
import { invalid, quote } from '../../../lib/base/errors.ts';
import type { RewindResult } from '../../../lib/shapes/store.ts';
import type { RewindTarget } from '../../typescript/hiding.ts';
import { missingRollouts } from '../../typescript/missing-rollouts.ts';
import {
  type Asking,
  answer,
  confirm,
  connectTo,
  defineCommand,
  program,
  stepNumber,
  wholeNumber,
  yesOption,
} from '../command.ts';
import { counted, visible } from '../terminal.ts';

interface RewindFlags extends Asking {
  readonly to?: number;
  readonly step?: number;
  readonly attempt?: number;
  readonly undo?: boolean;
}

defineCommand('rewind <store>', 'hide the rollouts after a checkpoint, and begin a new attempt from there', [
  'rewind run-1 --step 40',
  'rewind run-1 --step 60 --attempt 0',
  'rewind run-1 --to 51200 --yes',
  'rewind run-1 --undo',
])
  .addOption(new Option('--step <step>', 'the first step to run again').argParser(stepNumber).conflicts('to'))
  .addOption(
    new Option('--attempt <attempt>', 'with --step: the attempt that made the checkpoint (default: the current one)')
      .argParser(wholeNumber)
      .conflicts('to'),
  )
  .option('--to <version>', 'the version saved with the checkpoint', wholeNumber)
  .addOption(new Option('--undo', 'go back to before the last rewind').conflicts(['to', 'step', 'attempt']))
  .addOption(yesOption())
  .action(async (name: string, { to, step, attempt, undo, yes }: RewindFlags) => {
    if (to === undefined && step === undefined && !undo) program.error('error: give --step N, --to VERSION or --undo');
    const store = await connectTo(name);
    const { attempt: ifAttempt, rewinds } = await store.observe();
    const version = undo ? rewinds.at(-1)?.version : to;
    const target: RewindTarget | undefined =
      version !== undefined ? { to: version } : step !== undefined ? { step, attempt } : undefined;
    if (!target) throw invalid(`${name} has had no rewind, so there is none to undo.`);
    await confirm({ yes }, async () => {
      const plan = await store.rewind(target, { dryRun: true });
      return `This would hide ${changesOf(plan, 'restore')} in ${name}, and fence its present writers. Rewind?`;
    });
    // Somebody else's rewind in the meantime would change what this one means, so it is then refused.
    const result = await store.rewind(target, { ifAttempt });
    await answer(
      result,
      `Hid ${changesOf(result, 'restored')}. Attempt ${result.attempt} begins at version ${result.version}.\n` +
        `To undo this, run "rollout-store rewind ${name} --undo", or after further rewinds "--to ${result.version - 1}".`,
    );
  });

const changesOf = ({ hidden_rows, restored_rows }: RewindResult, restore: string): string =>
  counted(hidden_rows, 'record') + (restored_rows > 0 ? ` and ${restore} ${counted(restored_rows, 'record')}` : '');

defineCommand('erase <store> [rollout-id...]', 'remove whole rollouts from every version', [
  'erase run-1 r1 r2',
  'erase run-1 --before 100000 --yes',
])
  .option('--before <position>', 'erase the rollouts that began below this position instead', wholeNumber)
  .addOption(yesOption())
  .action(async (name: string, rollout_ids: string[], { before, yes }: Asking & { before?: number }) => {
    if (rollout_ids.length > 0 === (before !== undefined)) program.error('error: give either rollout ids or --before');
    const target = before === undefined ? { rollout_ids } : { before };
    const store = await connectTo(name);
    // A misspelt id would leave the leak in place, beside a count that looks right.
    for (const id of before === undefined ? await missingRollouts(store, rollout_ids) : []) {
      console.error(`Warning: ${name} has no visible rollout ${visible(quote(id))}.`);
    }
    await confirm({ yes }, async () => {
      const [plan, { rejected_segments }] = [await store.erase(target, { dryRun: true }), await store.observe()];
      const later = before === undefined ? ', and drop whatever comes later for those rollouts' : '';
      const damaged =
        rejected_segments > 0 ? 'The bytes of any damaged segment that was set aside would go too.\n' : '';
      return `${damaged}Erase ${counted(plan.erased_rows, 'record')} of ${name} for good, from every version${later}?`;
    });
    const result = await store.erase(target);
    await answer(
      result,
      `Erased ${counted(result.erased_rows, 'record')}. Cleanups remove the bytes: ` +
        `they are gone once "observe ${name}" shows pending_erasures 0.`,
    );
  });
