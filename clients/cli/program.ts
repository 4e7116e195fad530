import { Command, CommanderError } from 'commander';
import { messageOf } from '../../lib/base/errors.ts';
import { addAddCommand } from './commands/add.ts';
import { addAnnotateCommand } from './commands/annotate.ts';
import { addDemoCommand } from './commands/demo.ts';
import { addExportCommand } from './commands/export.ts';
import { addEraseCommand, addRewindCommand } from './commands/hide.ts';
import { addImportCommand } from './commands/import.ts';
import { addRecordCommands } from './commands/records.ts';
import { addRejectedCommand } from './commands/rejected.ts';
import { addRolloutCommands } from './commands/rollouts.ts';
import { addStatsCommand } from './commands/stats.ts';
import { addStoreCommands } from './commands/stores.ts';
import { addSyncCommand } from './commands/sync.ts';
import { addTokenCommand } from './commands/token.ts';
import { addTokenizerCommand } from './commands/tokenizer.ts';
import { visible } from './terminal.ts';

const AFTER_HELP = `
Examples:
  rollout-store serve                      in a terminal of its own
  rollout-store demo                       a synthetic run to look at
  rollout-store import run-1 dumps/
  rollout-store stats run-1
  rollout-store rollouts run-1 --where stop_reason=length
  rollout-store export run-1 --format parquet --out run-1.parquet

ROLLOUT_URL and ROLLOUT_TOKEN say where the service is and who you are.
The exit status is 0 on success, 1 on failure and 2 on wrong usage.`;

/** Runs the command line. `addLocalCommands` brings those that work on the storage itself, below the HTTP API. */
export async function runProgram(version: string, addLocalCommands: (program: Command) => void): Promise<void> {
  const program = new Command('rollout-store')
    .description('Store and read the rollouts of reinforcement-learning runs.')
    .version(version)
    .option('--url <url>', 'the service (default: ROLLOUT_URL, or http://127.0.0.1:3000)')
    .option('--json', 'print JSON, for scripts')
    .configureHelp({ showGlobalOptions: true })
    .showHelpAfterError('(add --help for examples)')
    .addHelpText('after', AFTER_HELP)
    .exitOverride();
  for (const add of [
    addLocalCommands,
    addDemoCommand,
    addStoreCommands,
    addAddCommand,
    addImportCommand,
    addSyncCommand,
    addExportCommand,
    addStatsCommand,
    addRolloutCommands,
    addRecordCommands,
    addRejectedCommand,
    addAnnotateCommand,
    addTokenizerCommand,
    addRewindCommand,
    addEraseCommand,
    addTokenCommand,
  ])
    add(program);

  // A reader that has seen enough, such as head, is no failure.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => (error.code === 'EPIPE' ? process.exit() : fail(error)));
  try {
    await program.parseAsync();
  } catch (error) {
    if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
    else fail(error);
  }
}

function fail(error: unknown): void {
  console.error(`Error: ${visible(messageOf(error))}`);
  process.exitCode = 1;
}
