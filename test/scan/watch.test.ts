import { expect, test } from 'vitest';
import { conditionIn, readingsOf } from '../../clients/cli/watch/condition.ts';
import { Onsets } from '../../clients/cli/watch/onsets.ts';
import { Watcher } from '../../clients/cli/watch/watcher.ts';
import { Webhook } from '../../clients/cli/watch/webhook.ts';
import type { StatsRow } from '../../lib/shapes/reads.ts';
import { connected } from '../clients/connected.ts';
import { useOwnSpool } from '../clients/own-spool.ts';
import { rollout, standIn } from './scanned.ts';

useOwnSpool();

/** A character for each step: # holds, . does not, and a space has no value. */
const curve = (steps: string) =>
  [...steps].flatMap((mark, step) =>
    mark === ' ' ? [] : { step, holds: mark === '#', values: {}, rollouts: 8, outOf: 8 },
  );

test.for([
  [
    'once while it holds, and again after it has stopped',
    ['..', '..#', '..##', '..##.', '..##.#'],
    [[], [2], [], [], [5]],
  ],
  ['at the start of what holds now, and not of what is over', ['#..##'], [[3]]],
  ['of a stretch that came and went between two looks', ['.', '.#.'], [[], [1]]],
  ['nothing new when late labels move a start, or leave gaps', ['.. #', '..##', '..##  #'], [[3], [], []]],
  ['once of a step that wavers', ['.#', '..', '.#'], [[1], [], []]],
] as [string, string[], number[][]][])('watch tells %s', ([, looks, told]) => {
  const onsets = new Onsets();
  expect(looks.map((steps) => onsets.next(curve(steps), 0).map(({ step }) => step))).toEqual(told);
});

test('a step that is still filling counts only once it has stopped changing', () => {
  const onsets = new Onsets();
  const look = (rollouts: number, secs: number) =>
    onsets.next([...curve('.'), { step: 1, holds: true, values: {}, rollouts, outOf: 8 }], secs * 1000).length;
  expect([look(1, 0), look(2, 50), look(2, 100), look(2, 110)]).toEqual([0, 0, 0, 1]);
});

test("a run's first label is no rate of 100%", () => {
  const [onsets, condition] = [new Onsets(), conditionIn('metrics.hacked.mean>0.2')];
  const look = (count: number) => {
    const row = { key: 0, rollouts: 4, metrics: { hacked: { mean: 1 / count, count } } } as unknown as StatsRow;
    return onsets.next(readingsOf(condition, [row]), 0).length;
  };
  expect([look(1), look(4)]).toEqual([0, 1]);
});

test('a condition takes any name of a metric, and refuses what stats do not have', () => {
  const metrics = { 'a>b and c.d': { mean: 0.5, count: 3 } };
  const row = { key: 4, rollouts: 8, reward: { mean: null }, metrics, stop_reasons: {} } as unknown as StatsRow;
  const holds = (text: string) => readingsOf(conditionIn(text), [row]).map(({ holds }) => holds);
  expect(holds('metrics.a>b and c.d.mean >= 5e-1 and step=4 and stop_reasons.length<1')).toEqual([true]);
  expect(holds('rollouts!=8')).toEqual([false]);
  expect([...holds('reward.mean<1'), ...holds('metrics.constructor.mean<1')]).toEqual([]);
  for (const text of ['', 'step', 'step>', 'step>10%', 'step>1 and '])
    expect(() => conditionIn(text)).toThrow('Write a test');
  for (const text of ['reward>1', 'metrics.hacked>0.1', 'step==1'])
    expect(() => conditionIn(text)).toThrow('Choose from');
});

test('watch follows a store through a rewind and an outage, and takes no label for a new rollout', async () => {
  const { store, proxy } = await connected(undefined, 0);
  const warnings: string[] = [];
  const options = { when: [conditionIn('reward.mean>0.5')], stalled: { ms: 60_000, text: '1m' } };
  const watcher = new Watcher(store, options, (message) => warnings.push(message));
  const look = async (secs: number) => (await watcher.look(secs * 1000)).map(({ text }) => text);
  const held = 'run: reward.mean>0.5 holds from step 1, where reward.mean is 1, over 1 rollout.';
  expect(await look(0)).toEqual([]);
  await store.add(rollout('a', 'one'), { flush: true });
  expect([await look(10), await look(20)]).toEqual([[held], []]);
  await store.rewind({ step: 1 });
  await store.add(rollout('a', 'again'), { flush: true });
  expect(await look(30)).toEqual([held]);

  await store.add(rollout('unflushed', 'two'));
  expect(await look(90)).toEqual([]);
  await store.annotate('a', { metrics: { hacked: 1 } }, { flush: true });
  expect([await look(140), await look(150), await look(300)]).toEqual([[], ['run: no rollout has come for 1m.'], []]);

  await store.add(rollout('c', 'three'), { flush: true });
  expect(await look(310)).toEqual([]);
  proxy.rule = () => ({ kind: 'refuse', status: 503 });
  expect([await look(320), await look(370)]).toEqual([[], [expect.stringContaining('the service does not answer')]]);
  expect(warnings).toEqual([expect.stringContaining('No step has'), expect.stringContaining('Trying again')]);
});

test('watch does not fetch the config, which may be large', async () => {
  const { store, proxy } = await connected(undefined, 0);
  await new Watcher(store, {}, () => {}).look(0);
  expect(proxy.exchanges.at(-1)?.url).toContain('config=false');
});

test("a webhook gets users' text as text, once, after an outage too, and its URL stays secret", async () => {
  const [hook, elsewhere] = await Promise.all([standIn(() => ({ status: 503 })), standIn()]);
  const warnings: string[] = [];
  const webhook = new Webhook(`${hook.url}/secret`, (message) => warnings.push(message));
  await webhook.send(['<!channel> a&b']);
  hook.rule = () => ({ status: 200 });
  await webhook.send(['next']);
  await webhook.send([]);
  const first = { text: '&lt;!channel&gt; a&amp;b', mrkdwn: false };
  expect(hook.requests.map(({ body }) => body)).toEqual([first, first, { text: 'next', mrkdwn: false }]);
  expect(warnings).toEqual([expect.stringMatching(/:\d+ answered 503/)]);
  hook.rule = () => ({ status: 307, headers: { location: elsewhere.url } });
  await expect(webhook.send(['moved'])).rejects.toThrow(/:\d+ answered 307; check --webhook/);
  expect(elsewhere.requests).toEqual([]);
});
