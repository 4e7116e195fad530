import { setTimeout as sleep } from 'node:timers/promises';
import { InvalidArgumentError, Option } from 'commander';
import { answer, argumentParser, clientWith, defineCommand, program } from '../command.ts';
import { whereOption } from '../filter-options.ts';
import { visible } from '../terminal.ts';
import type { Duration } from '../watch/alert.ts';
import { type Condition, conditionIn } from '../watch/condition.ts';
import { Watcher, type WatchOptions } from '../watch/watcher.ts';
import { Webhook } from '../watch/webhook.ts';

const UNIT_MS: Readonly<Record<string, number>> = { s: 1000, m: 60_000, h: 3_600_000 };
const MAX_DURATION_MS = 7 * 24 * 3_600_000;

interface Flags extends WatchOptions {
  readonly webhook?: string;
  readonly every: Duration;
}

const addCondition = argumentParser<Condition[]>((text, earlier = []) => [...earlier, conditionIn(text)]);
const warn = (message: string): void => console.error(visible(message));

defineCommand('watch <store>', 'tell once when a condition on the curves starts to hold, until Ctrl-C', [
  `watch run-1 --when 'metrics.hacked.mean>0.1'`,
  `watch run-1 --when 'reward.mean<0.2 and step>50' --stalled 15m --webhook "$SLACK_WEBHOOK"`,
])
  .option('--when <condition>', "tests on a step's stats, joined by and; repeat it for more alerts", addCondition)
  .option('--stalled <time>', 'also tell when no rollout has come for this long, such as 90s, 15m or 2h', durationIn)
  .addOption(whereOption())
  .option('--webhook <url>', 'also post each alert there, as Slack takes it')
  .addOption(new Option('--every <time>', 'how often to look').argParser(durationIn).default(durationIn('5s'), '5s'))
  .action(async (name: string, { webhook: url, every, ...options }: Flags) => {
    if (!options.when && !options.stalled) program.error('error: give --when or --stalled');
    // Checked here, since the error of an option's parser would repeat the secret.
    if (url !== undefined && !(/^https?:\/\/[^@/\s]+(\/\S*)?$/.test(url) && URL.canParse(url)))
      program.error('error: --webhook: give a URL that starts with https:// or http://, with no user or password');
    const webhook = url === undefined ? undefined : new Webhook(url, warn);
    // The watcher does the waiting, so that it can tell of a stall during an outage.
    const watcher = new Watcher(clientWith({ retries: 2, timeoutMs: 30_000 }).store(name), options, warn);
    for (let isFirst = true; ; isFirst = false) {
      const alerts = await watcher.look(Date.now());
      if (isFirst) warn(`Watching ${name}. Stop with Ctrl-C.`);
      for (const alert of alerts) await answer(alert, `${new Date().toISOString()}  ${visible(alert.text)}`);
      await webhook?.send(alerts.map(({ text }) => text));
      await sleep(every.ms);
    }
  });

function durationIn(text: string): Duration {
  const [, count, unit = ''] = /^(\d+(?:\.\d+)?)([smh])$/.exec(text) ?? [];
  const ms = Number(count) * (UNIT_MS[unit] ?? 0);
  if (ms > 0 && ms <= MAX_DURATION_MS) return { ms, text };
  throw new InvalidArgumentError('Give a time such as 90s, 15m or 2h, of up to a week.');
}
