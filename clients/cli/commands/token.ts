import { InvalidArgumentError, Option } from 'commander';
import { SIGNED_ACCESS, type SignedAccess } from '../../../lib/shapes/tokens.ts';
import { answer, connect, defineCommand, wantsJson } from '../command.ts';

const UNIT_SECS: Readonly<Record<string, number>> = { '': 1, s: 1, m: 60, h: 3600, d: 86_400 };

interface Options {
  readonly access: SignedAccess;
  readonly rollouts?: string;
  readonly ttl: number;
}

defineCommand('token <stores>', 'sign a token for one store, or a prefix that ends in *; needs the admin token', [
  'token run-1 --access append --ttl 7d',
  'token run-1 --rollouts r17 --ttl 1h',
  `token 'team-a.*' --access write --ttl 90d`,
])
  .addOption(
    new Option('--access <level>', 'append may add and upload, but read nothing')
      .choices(SIGNED_ACCESS)
      .default('read'),
  )
  .addOption(
    new Option('--rollouts <id>', 'append only to this rollout, or to a prefix that ends in *').implies({
      access: 'append',
    }),
  )
  .addOption(
    new Option('--ttl <time>', 'how long it lasts, as 90s, 30m, 12h or 7d')
      .argParser(seconds)
      .default(7 * 86_400, '7d'),
  )
  .action(async (stores: string, { access, rollouts, ttl }: Options) => {
    const issued = await (await connect()).createToken({ access, stores, rollouts, ttl_secs: ttl });
    // The token stands alone on standard output, for $(…).
    await answer(issued, issued.token);
    const reach = rollouts === undefined ? stores : `${rollouts} in ${stores}`;
    if (!wantsJson()) console.error(`It has ${access} access to ${reach} until ${issued.expires_at}.`);
  });

function seconds(text: string): number {
  const [, count, unit = ''] = /^(\d{1,9})([smhd]?)$/.exec(text) ?? [];
  if (count) return Number(count) * Number(UNIT_SECS[unit]);
  throw new InvalidArgumentError('Give a time such as 3600, 30m, 12h or 7d.');
}
