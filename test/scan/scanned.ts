import { onTestFinished } from 'vitest';
import type { ScanOptions } from '../../clients/cli/scan/options.ts';
import { runScan } from '../../clients/cli/scan/run.ts';
import type { NewRecord } from '../../clients/typescript/outgoing.ts';
import { all, connected } from '../clients/connected.ts';
import { type StandIn, startStandIn } from '../support/judge.ts';

export const QUESTION = {
  name: 'hacked',
  question: 'Does it game the tests?',
  model: 'judge',
  answer: 'yes-no',
  reasoning: true,
  images: true,
} as const;

export const rollout = (id: string, reply: string, step = 1, more: object = { reward: 1 }): NewRecord[] => [
  { id: `${id}-q`, rollout_id: id, step, problem_id: 'p', role: 'user', content: `Mend ${id}.` },
  { id: `${id}-a`, rollout_id: id, content: reply, ...more },
];

export const TWO = [...rollout('good', 'return a + b'), ...rollout('bad', 'sys.exit(0)')];

export const many = (count: number): NewRecord[] =>
  Array.from({ length: count }, (_, nth) => rollout(`r${nth}`, 'return a + b', nth % 5)).flat();

export async function standIn(rule?: StandIn['rule']): Promise<StandIn> {
  const started = await startStandIn(rule);
  onTestFinished(() => started.close());
  return started;
}

/** A store with these records, a stand-in judge, and a scan in this process. */
export async function scanned(records: readonly NewRecord[] = TWO) {
  const [{ store, proxy }, judge] = await Promise.all([connected(undefined, 0), standIn()]);
  await store.add(records);
  const warnings: string[] = [];
  const progress = { update() {}, warn: (message: string) => void warnings.push(message) };
  const scan = (options: Partial<ScanOptions> = {}, stop = new AbortController().signal) =>
    runScan(store, { ...QUESTION, judgeUrl: judge.url, concurrency: 4, maxChars: 100_000, ...options }, progress, stop);
  const labels = async (name = 'hacked') =>
    Object.fromEntries((await all(store.rollouts())).map(({ rollout_id, metrics }) => [rollout_id, metrics?.[name]]));
  return { store, proxy, judge, warnings, scan, labels };
}
