import { CommanderError } from 'commander';
import { messageOf } from '../../lib/base/errors.ts';
import { program } from './command.ts';
import { visible } from './terminal.ts';

// The commands, in the order of the help.
import './commands/demo.ts';
import './commands/stores.ts';
import './commands/add.ts';
import './commands/import.ts';
import './commands/sync.ts';
import './commands/export.ts';
import './commands/stats.ts';
import './commands/rollouts.ts';
import './commands/records.ts';
import './commands/rejected.ts';
import './commands/annotate.ts';
import './commands/scan.ts';
import './commands/watch.ts';
import './commands/tokenizer.ts';
import './commands/hide.ts';
import './commands/token.ts';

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

export async function runProgram(): Promise<void> {
  program.addHelpText('after', AFTER_HELP);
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
