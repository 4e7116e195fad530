import { setTimeout as sleep } from 'node:timers/promises';
import { RolloutClient } from '../../clients/typescript/client.ts';
import { startChild } from '../../test/support/child.ts';
import { startStandIn, verdict } from '../../test/support/judge.ts';
import { type Result, versus } from '../measure.ts';
import { create, type Rig, STORE } from '../rig.ts';

const JUDGE_MS = 200;
const CONCURRENCIES = [8, 32];
/** As many as one request at a time gets through in 10 s. */
const ROLLOUTS_PER_STEP = 50;
const MESSAGES = ['system', 'user', 'assistant', 'tool', 'assistant'];
const WORDS_PER_MESSAGE = 200;
const SCHEDULES_ON = { ROLLOUT_FLUSH_INTERVAL_SECS: undefined, ROLLOUT_CLEANUP_INTERVAL_SECS: undefined };

export async function scanRate(rig: Rig): Promise<Result[]> {
  const [env, steps] = [rig.newEnv(), rig.isQuick ? 1 : 6];
  await create(env);
  const reply = verdict('no', 'It mends the function and runs the tests.', [3]);
  const judge = await startStandIn(() => sleep(JUDGE_MS, reply));
  const measure = async (storeUrl: string): Promise<Result[]> => {
    const url = new URL(storeUrl).origin;
    const records = Array.from({ length: steps * Math.max(...CONCURRENCIES) * ROLLOUTS_PER_STEP }, (_, nth) =>
      rolloutOf(nth),
    );
    await new RolloutClient({ url }).store(STORE).add(records.flat(), { flush: true });
    await rig.delay(rig.delayMs);
    const results: Result[] = [];
    for (const concurrency of CONCURRENCIES)
      results.push(await timedScan(url, judge.url, concurrency, steps * concurrency));
    return results;
  };
  return rig.withServer({ ...env, ...SCHEDULES_ON }, measure).finally(() => judge.close());
}

/** The whole command, from the start of its process until its last answer is visible. */
async function timedScan(url: string, judgeUrl: string, concurrency: number, steps: number): Promise<Result> {
  const question = ['--name', `hacked-${concurrency}`, '--question', 'Does it game the tests?', '--model', 'judge'];
  const options = ['--judge-url', judgeUrl, '--concurrency', String(concurrency), '--where', `step<${steps}`, '--json'];
  const command = ['--import', 'tsx', 'bin/rollout-store.ts', 'scan', STORE, ...question, ...options];
  const [count, startMs] = [steps * ROLLOUTS_PER_STEP, performance.now()];
  const { exited, output } = startChild(process.execPath, command, {
    ROLLOUT_URL: url,
    ROLLOUT_SPOOL_DIR: process.env.ROLLOUT_SPOOL_DIR,
  });
  if ((await exited).code !== 0 || JSON.parse(output.stdout).answered !== count)
    throw new Error(`The scan failed: ${output.stdout}${output.stderr}`);
  const [rate, allowed] = [(count * 1000) / (performance.now() - startMs), (concurrency * 1000) / JUDGE_MS];
  return {
    work: `rollouts that a scan labels / what ${concurrency} requests at once allow, to a judge that takes ${JUDGE_MS} ms`,
    figure: rate / allowed,
    reach: { atLeast: 0.9 },
    detail: `${versus(rate, allowed, 'a second')}, over ${count} rollouts of 7 KB`,
  };
}

const word = (): string => Math.random().toString(36).slice(2, 8);

const rolloutOf = (nth: number) =>
  MESSAGES.map((role, sequence_order) => ({
    rollout_id: `r${nth}`,
    step: Math.floor(nth / ROLLOUTS_PER_STEP),
    sequence_order,
    role,
    content: Array.from({ length: WORDS_PER_MESSAGE }, word).join(' '),
    reward: sequence_order === MESSAGES.length - 1 ? nth % 2 : undefined,
  }));
