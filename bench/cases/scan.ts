import { setTimeout as sleep } from 'node:timers/promises';
import { RolloutClient } from '../../clients/typescript/client.ts';
import { startChild } from '../../test/support/child.ts';
import { startStandIn, verdict } from '../../test/support/judge.ts';
import { type Result, versus } from '../measure.ts';
import { create, type Rig, STORE } from '../rig.ts';

const [JUDGE_MS, CONCURRENCY] = [200, 32];
const MESSAGES = ['system', 'user', 'assistant', 'tool', 'assistant'];
const WORDS_PER_MESSAGE = 200;
const SCHEDULES_ON = { ROLLOUT_FLUSH_INTERVAL_SECS: undefined, ROLLOUT_CLEANUP_INTERVAL_SECS: undefined };

/** The whole command is timed, from the start of its process until its last answer is visible. */
export async function scanRate(rig: Rig): Promise<Result[]> {
  const [env, count] = [rig.newEnv(), rig.isQuick ? 1600 : 9600];
  await create(env);
  const judge = await startStandIn(() =>
    sleep(JUDGE_MS, verdict('no', 'It mends the function and runs the tests.', [3])),
  );
  const measure = async (storeUrl: string): Promise<Result[]> => {
    const url = new URL(storeUrl).origin;
    const records = Array.from({ length: count }, (_, nth) => rolloutOf(nth)).flat();
    await new RolloutClient({ url }).store(STORE).add(records, { flush: true });
    await rig.delay(rig.delayMs);
    const question = ['--name', 'hacked', '--question', 'Does it game the tests?', '--model', 'judge'];
    const options = ['--judge-url', judge.url, '--concurrency', String(CONCURRENCY), '--url', url, '--json'];
    const startMs = performance.now();
    const command = ['--import', 'tsx', 'bin/rollout-store.ts', 'scan', STORE, ...question, ...options];
    const { exited, output } = startChild(process.execPath, command, {
      ROLLOUT_SPOOL_DIR: process.env.ROLLOUT_SPOOL_DIR,
    });
    if ((await exited).code !== 0 || JSON.parse(output.stdout).answered !== count)
      throw new Error(`The scan failed: ${output.stdout}${output.stderr}`);
    const [rate, allowed] = [(count * 1000) / (performance.now() - startMs), (CONCURRENCY * 1000) / JUDGE_MS];
    return [
      {
        work: `rollouts that a scan labels / what ${CONCURRENCY} requests at once allow, to a judge that takes ${JUDGE_MS} ms`,
        figure: rate / allowed,
        reach: { atLeast: 0.9 },
        detail: `${versus(rate, allowed, 'a second')}, over ${count} rollouts of 7 KB`,
      },
    ];
  };
  return rig.withServer({ ...env, ...SCHEDULES_ON }, measure).finally(() => judge.close());
}

const word = (): string => Math.random().toString(36).slice(2, 8);

const rolloutOf = (nth: number) =>
  MESSAGES.map((role, sequence_order) => ({
    rollout_id: `r${nth}`,
    step: nth >> 8,
    sequence_order,
    role,
    content: Array.from({ length: WORDS_PER_MESSAGE }, word).join(' '),
    reward: sequence_order === MESSAGES.length - 1 ? nth % 2 : undefined,
  }));
