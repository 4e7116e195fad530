import { type Asking, answer, confirm, defineCommand, yesOption } from '../clients/cli/command.ts';
import { visible } from '../clients/cli/terminal.ts';

const STORAGE = [
  '--storage <uri>',
  'a folder or s3://bucket/prefix (default: ROLLOUT_STORAGE_URI, or ./data)',
] as const;

interface Overrides {
  readonly storage?: string;
  readonly host?: string;
  readonly port?: string;
}

function environmentWith({ storage, host, port }: Overrides): NodeJS.ProcessEnv {
  const { env } = process;
  return {
    ...env,
    ROLLOUT_STORAGE_URI: storage ?? env.ROLLOUT_STORAGE_URI,
    HOST: host ?? env.HOST,
    PORT: port ?? env.PORT,
  };
}

// These work on the storage itself, below the HTTP API. They load Lance, so they import their work only when they run.
defineCommand('serve', 'run the service on this machine', ['serve', 'serve --port 8080 --storage s3://rollouts/team-a'])
  .option('--host <host>', 'any but loopback needs tokens (default: HOST, or 127.0.0.1)')
  .option('--port <port>', '(default: PORT, or 3000)')
  .option(...STORAGE)
  .action(async (options: Overrides) => {
    const { serve } = await import('../infra/local/serve.ts');
    await serve(environmentWith(options));
  });

defineCommand('verify <store>', 'read a whole store from its storage, and report any damage', ['verify run-1'])
  .option(...STORAGE)
  .action(async (name: string, options: Overrides) => {
    const { describeVerdict, verifyStore } = await import('../infra/local/verify.ts');
    const verdict = await verifyStore(environmentWith(options), name);
    await answer(verdict, visible(describeVerdict(verdict)));
    if (!verdict.ok) process.exitCode = 1;
  });

defineCommand('repair <store>', 'restore damaged tables from a copy, or give up their records', [
  'repair run-1 --from /backups/rollouts',
  'repair run-1 --storage s3://rollouts/team-a --yes',
])
  .option(...STORAGE)
  .option('--from <uri>', 'the storage that has a copy of the store')
  .addOption(yesOption())
  .action(async (name: string, options: Overrides & Asking & { from?: string }) => {
    const { describeRepair, repairStore } = await import('../infra/local/repair.ts');
    const approve = (plan: string): Promise<void> => confirm(options, () => `${visible(plan)}\nRepair the store?`);
    const result = await repairStore(environmentWith(options), name, { from: options.from, approve });
    await answer(result, visible(describeRepair(result)));
  });

defineCommand('copy <store>', 'copy a store to another storage; run again, it sends only what is new', [
  'copy run-1 --from s3://rollouts/team-a --to /backups/rollouts',
])
  .requiredOption('--from <uri>', 'a folder or s3://bucket/prefix, which may be in use')
  .requiredOption('--to <uri>', 'a folder or s3://bucket/prefix')
  .action(async (name: string, { from, to }: { from: string; to: string }) => {
    const { copyBetween, describeCopy } = await import('../infra/local/copy.ts');
    const result = await copyBetween(process.env, name, from, to);
    if (result.warning) console.error(`Warning: ${visible(result.warning)}`);
    await answer(result, describeCopy(result));
  });
