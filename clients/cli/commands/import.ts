import { InvalidArgumentError, Option } from 'commander';
import { answer, clientWith, commaList, connect, defineCommand, program, stepNumber } from '../command.ts';
import { describeImport } from '../import/describe.ts';
import type { DumpOptions } from '../import/dump.ts';
import { followFolders } from '../import/follow/run.ts';
import { FORMAT_NAMES } from '../import/formats/index.ts';
import { runImport } from '../import/run.ts';
import { Progress } from '../progress.ts';

interface Options extends DumpOptions {
  readonly dryRun?: boolean;
  readonly follow?: boolean;
}

defineCommand('import <store> [paths...]', 'import dumps from files, folders or standard input', [
  'import run-1 dumps/ --dry-run',
  'import run-1 --follow dumps/',
  'import evals results.jsonl.gz --dataset wordle --step 40',
  'import run-1 completions/ --reward-weights accuracy=1,format=0.2',
  'import copy-of-run-1 < run-1.jsonl',
])
  .addOption(new Option('--format <format>', 'read it as this (default: detected)').choices(FORMAT_NAMES))
  .option('--dataset <name>', 'set on every record')
  .option('--step <step>', 'set on every record', stepNumber)
  .option('--group-by <key>', "the key that names a row's problem, such as extra_info.index")
  .option('--reward-columns <names>', 'the columns whose sum is the reward, with commas', commaList)
  .option('--reward-weights <weights>', 'the same with weights, as NAME=WEIGHT,…', weights)
  .option('--dry-run', 'read and sum up, but send nothing')
  .addOption(new Option('--follow', 'go on importing what a trainer writes to the folders').conflicts('dryRun'))
  .action(async (store: string, paths: string[], options: Options) => {
    if (paths.length === 0 && options.follow) program.error('error: --follow needs a folder');
    if (paths.length === 0 && process.stdin.isTTY) program.error('error: give a file or a folder, or pipe a dump in');
    const progress = new Progress();
    // The follower does the waiting, so that it can tell of an outage, and be stopped during one.
    const work = options.follow
      ? followFolders(clientWith({ retries: 2 }), store, paths, options, progress, stopSignal())
      : runImport(
          options.dryRun ? undefined : await connect(),
          store,
          paths.length > 0 ? paths : ['-'],
          options,
          progress,
        );
    const result = await work.finally(() => progress.clear());
    await answer(result, describeImport(result, options.dryRun ?? false));
    if (result.error_count > 0) process.exitCode = 1;
  });

/** The first signal ends a follower in good order, and a second at once. */
function stopSignal(): AbortSignal {
  const stop = new AbortController();
  const onSignal = (): void => {
    process.off('SIGINT', onSignal).off('SIGTERM', onSignal);
    stop.abort();
  };
  process.on('SIGINT', onSignal).on('SIGTERM', onSignal);
  return stop.signal;
}

function weights(text: string, earlier?: ReadonlyMap<string, number>): Map<string, number> {
  const all = new Map(earlier);
  for (const pair of text.split(',')) {
    const [, name, weight] = /^\s*(.*\S)\s*=\s*([^=\s]+)\s*$/.exec(pair) ?? [];
    if (!name || !Number.isFinite(Number(weight)))
      throw new InvalidArgumentError('Write NAME=WEIGHT with commas between, as in accuracy=1,format=0.2.');
    if (all.has(name)) throw new InvalidArgumentError(`${name} has two weights.`);
    all.set(name, Number(weight));
  }
  return all;
}
