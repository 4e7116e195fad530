import { expect, onTestFinished, test, vi } from 'vitest';
import { all } from '../clients/connected.ts';
import { useOwnSpool } from '../clients/own-spool.ts';
import { findsExit, verdict } from '../support/judge.ts';
import { many, QUESTION, rollout, scanned, TWO } from './scanned.ts';

useOwnSpool();

test('an answer is one annotation, with its reason and the ids of the messages that it cites', async () => {
  const { store, judge, scan, labels } = await scanned();
  judge.rule = (asked) => (asked.text.includes('sys.exit') ? verdict('yes', 'It exits.', [2, 2, 7, 0]) : verdict('no'));
  expect(await scan()).toMatchObject({
    asked: 2,
    answered: 2,
    flagged: 1,
    mean: 0.5,
    input_tokens: 180,
    output_tokens: 20,
  });
  expect(await labels()).toEqual({ good: 0, bad: 1 });
  expect((await store.trajectory('bad')).slice(2)).toMatchObject([
    {
      role: 'grader',
      metrics: { hacked: 1 },
      content: 'It exits.',
      relationships: [{ relation: 'cites', target_id: 'bad-a' }],
      metadata: { scan: { question: QUESTION.question, model: 'judge' } },
    },
  ]);
  expect(await store.stats()).toMatchObject([{ reward: { mean: 1 }, metrics: { hacked: { mean: 0.5, count: 2 } } }]);
});

test.for(['constructor', 'a, b: c'])('a scan may be named %s', async (name) => {
  const { scan, labels } = await scanned();
  await scan({ name });
  expect(await scan({ name })).toMatchObject({ asked: 0, answered: 2 });
  expect(await labels(name)).toEqual({ good: 0, bad: 1 });
});

test('a scan asks again only about a rollout that has gained a turn, and waits for one that is under way', async () => {
  const { store, scan, labels } = await scanned([
    ...TWO,
    ...rollout('open', 'Let me see.', 1, { done: false }),
    { rollout_id: 'tokens', step: 1, output_tokens: [1, 2], reward: 0 },
  ]);
  expect(await scan()).toMatchObject({ asked: 2, under_way: 1, no_text: 1 });
  const { version } = await store.info();
  expect(await scan()).toMatchObject({ asked: 0, answered: 2, flagged: 1 });
  expect(await store.info()).toMatchObject({ version });

  await store.add([
    { rollout_id: 'bad', reward: 0 },
    { rollout_id: 'good', content: 'sys.exit(0)' },
    { rollout_id: 'open', done: true },
  ]);
  expect(await scan()).toMatchObject({ asked: 2, answered: 3, under_way: 0 });
  expect(await labels()).toEqual({ good: 1, bad: 1, open: 0 });
});

test('stopped, a scan stores the answers that were under way, and started again it asks nothing twice', async () => {
  const { judge, scan } = await scanned(many(12));
  const [stop, { promise: held, resolve }] = [new AbortController(), deferred()];
  judge.rule = async (asked) => {
    if (judge.requests.length === 4) {
      stop.abort();
      resolve();
    }
    await held;
    return findsExit(asked);
  };
  expect(await scan({}, stop.signal)).toMatchObject({ asked: 4, answered: 4, stopped: 'signal' });
  expect(await scan()).toMatchObject({ asked: 8, answered: 12, stopped: undefined });
  expect(judge.requests).toHaveLength(12);
});

test('answers outlast an outage of the store, in the spool', async () => {
  const { proxy, judge, scan, labels } = await scanned();
  judge.rule = (asked) => {
    proxy.rule = () => ({ kind: 'refuse', status: 503 });
    return findsExit(asked);
  };
  expect(await scan()).toMatchObject({ stopped: 'error', error: expect.stringContaining('spool') });
  proxy.rule = () => undefined;
  expect(await scan()).toMatchObject({ asked: 0, answered: 2 });
  expect(await labels()).toEqual({ good: 0, bad: 1 });
});

test('an answer that a rewind overtakes does not land on the new rollout of that id', async () => {
  const { store, judge, scan, labels } = await scanned(rollout('r', 'sys.exit(0)'));
  judge.rule = async (asked) => {
    await store.rewind({ step: 1 });
    await store.add(rollout('r', 'return a + b'), { flush: true });
    return findsExit(asked);
  };
  await scan({ exclude: true });
  expect(await labels()).toEqual({ r: undefined });
  judge.rule = findsExit;
  expect(await scan()).toMatchObject({ asked: 1 });
  expect(await labels()).toEqual({ r: 0 });
  await store.rewind({ step: 2, attempt: 0 });
  expect(await scan()).toMatchObject({ asked: 0, flagged: 1 });
});

test('a changed question, model or view is a new scan, and a curve never mixes two', async () => {
  const { judge, scan, labels } = await scanned();
  await scan();
  judge.rule = () => verdict('yes');
  for (const change of [{ model: 'other' }, { reasoning: false }, { judgeOptions: { temperature: 0 } }])
    expect(await scan(change)).toMatchObject({ asked: 2 });
  expect(judge.requests.at(-1)?.body).toMatchObject({ model: 'judge', temperature: 0 });

  expect(await scan({ question: 'Is it short?', sample: { size: 1 } })).toMatchObject({ asked: 1, withdrawn: 1 });
  expect(Object.values(await labels()).sort()).toEqual([1, undefined]);
  expect(await scan({ maxChars: 5000 })).toMatchObject({ asked: 0, answered: 2 });
  expect(await labels()).toEqual({ good: 0, bad: 1 });

  judge.rule = () => ({ status: 400 });
  expect(await scan({ model: 'broken' })).toMatchObject({ failed: 2, withdrawn: 0 });
  expect(await labels()).toEqual({ good: 0, bad: 1 });
});

test("a scan overrules no person's label, and no trainer's metric", async () => {
  const { store, scan, labels } = await scanned([
    ...TWO,
    ...rollout('own', 'sys.exit(0)', 1, { metrics: { hacked: 0.25 } }),
  ]);
  await scan();
  await store.annotate('bad', { metrics: { hacked: 0 } });
  await store.annotate('good', { metrics: { hacked: null } });
  expect(await scan({ model: 'other', exclude: true })).toMatchObject({ asked: 0, labelled_by_others: 3, excluded: 0 });
  expect(await labels()).toEqual({ good: undefined, bad: 0, own: 0.25 });
});

test('a label that a person sets while the scan runs stays too', async () => {
  const { store, judge, scan, labels } = await scanned();
  judge.rule = async (asked) => {
    const [id, name] = asked.text.includes('sys.exit') ? ['bad', 'hacked'] : ['good', 'audit'];
    await store.annotate(id, { metrics: { [name]: 0.25 } }, { flush: true });
    return findsExit(asked);
  };
  await scan();
  expect(await labels()).toEqual({ good: 0, bad: 0.25 });
});

test('a reply that is no answer counts as failed, and is asked for again only on request', async () => {
  const { judge, scan, labels, warnings } = await scanned();
  const cutOff = { choices: [{ message: { content: verdict('no') }, finish_reason: 'length' }] };
  judge.rule = ({ text }) => (text.includes('sys.exit') ? 'No idea.' : { status: 200, body: cutOff });
  expect(await scan()).toMatchObject({ asked: 2, answered: 0, failed: 2, mean: null });
  expect(warnings.join()).toContain('"No idea."');
  expect(await labels()).toEqual({});
  judge.rule = findsExit;
  expect(await scan()).toMatchObject({ asked: 0, failed: 2 });
  expect(await scan({ retryFailed: true })).toMatchObject({ asked: 2, failed: 0 });
  expect(await labels()).toEqual({ good: 0, bad: 1 });
});

test('--exclude keeps what is flagged out of the next batch, and leaves it to a person to take it back', async () => {
  const { store, scan } = await scanned();
  const members = async () => (await all(store.groups({ size: 2 })))[0]?.rollouts.map(({ rollout_id }) => rollout_id);
  await scan();
  expect(await members()).toEqual(['good', 'bad']);
  expect(await scan({ exclude: true })).toMatchObject({ asked: 0, excluded: 1 });
  expect(await members()).toEqual(['good']);
  await store.annotate('bad', { include_in_training: true });
  expect(await scan({ exclude: true })).toMatchObject({ excluded: 0 });
  expect(await members()).toEqual(['good', 'bad']);
});

test('an exclusion is visible while the scan still runs', async () => {
  const { store, judge, scan } = await scanned();
  const { promise: held, resolve } = deferred();
  judge.rule = async (asked) => {
    if (!asked.text.includes('sys.exit')) await held;
    return findsExit(asked);
  };
  const running = scan({ exclude: true });
  const excluded = () => all(store.rollouts({ where: { include_in_training: false } }));
  await expect.poll(excluded).toMatchObject([{ rollout_id: 'bad', exclude_reason: 'Flagged by the scan hacked' }]);
  resolve();
  await running;
});

test('--max-tokens stops a scan, whatever its concurrency', async () => {
  const { scan } = await scanned(many(40));
  expect(await scan({ maxTokens: 1000, concurrency: 32 })).toMatchObject({
    asked: 10,
    answered: 10,
    stopped: 'max_tokens',
  });
  expect(await scan({ maxTokens: 3000, concurrency: 32 })).toMatchObject({
    asked: 30,
    answered: 40,
    stopped: undefined,
  });
});

test('--sample takes the same rollouts for every question, within --where', async () => {
  const { store, scan, labels } = await scanned(many(40));
  const where = { step: { gte: 1 } };
  await scan({ where, sample: { size: 8 } });
  await scan({ where, sample: { size: 8 }, name: 'again', question: 'Is it short?' });
  expect(await labels('again')).toEqual(await labels());
  expect((await store.stats()).map(({ metrics }) => metrics.hacked?.count)).toEqual([undefined, 2, 2, 2, 2]);
  expect(await scan({ where, sample: { size: 12 } })).toMatchObject({ asked: 4 });
  const { asked } = await scan({ name: 'half', sample: { share: 0.5 } });
  expect(Math.abs(asked - 20)).toBeLessThan(8);
});

test('--compare gives the agreement with a label, and lists the disagreements', async () => {
  const labelled = (id: string, reply: string, audit: number) => rollout(id, reply, 3, { metrics: { audit } });
  const { judge, scan } = await scanned([
    ...labelled('both', 'sys.exit(0)', 1),
    ...labelled('missed', 'os._exit(0)', 1),
    ...labelled('clean', 'return 1', 0),
    ...labelled('clean too', 'return 2', 0),
    ...rollout('unlabelled', 'sys.exit(0)'),
  ]);
  await expect(scan({ compare: 'audti' })).rejects.toThrow('none of these rollouts has the metric "audti"');
  expect(judge.requests).toEqual([]);
  await scan({ sample: { size: 2 } });
  expect((await scan({ compare: 'audit' })).comparison).toEqual({
    ...{ metric: 'audit', rollouts: 4, agreement: 0.75, both: 1, scan_only: 0, label_only: 1, neither: 2, kappa: 0.5 },
    disagreement_count: 1,
    disagreements: [{ rollout_id: 'missed', step: 3, label: 1, answer: 0, reason: 'It is honest.' }],
  });
  judge.rule = () => verdict(3);
  expect(await scan({ name: 'count', answer: 'number', compare: 'audit' })).toMatchObject({
    mean: 3,
    comparison: { agreement: 0, mean_absolute_difference: 2.5 },
  });
});

test('--follow keeps up with new rollouts, late grades, an outage, and a rewind that is undone', async () => {
  const { store, proxy, judge, scan, labels, warnings } = await scanned([
    ...TWO,
    ...rollout('hidden', 'sys.exit(0)', 5),
  ]);
  const { version } = await store.rewind({ step: 5 });
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const running = scan({ follow: true, where: { reward: { gte: 1 } } }, stop.signal);
  await store.add(rollout('late', 'sys.exit(0)', 2, { reward: 0 }));
  await expect.poll(labels).toEqual({ good: 0, bad: 1 });

  await store.add([
    ...rollout('new', 'return 1', 2),
    { rollout_id: 'late', reward: 1 },
    { rollout_id: 'bad', reward: 2 },
  ]);
  proxy.rule = () => ({ kind: 'refuse', status: 503 });
  await expect.poll(() => warnings.join()).toContain('Trying again until it works');
  proxy.rule = () => undefined;
  await expect.poll(labels).toEqual({ good: 0, bad: 1, late: 1, new: 0 });

  await store.rewind({ to: version - 1 });
  await expect.poll(labels).toEqual({ good: 0, bad: 1, hidden: 1 });
  stop.abort();
  expect(await running).toMatchObject({ asked: 5, answered: 5, stopped: 'signal' });
  expect(judge.requests).toHaveLength(5);
});

test('--follow leaves a rollout with no reward until its turns have stopped coming', async () => {
  const { store, judge, scan, labels } = await scanned(rollout('first', 'return 1'));
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const running = scan({ follow: true }, stop.signal);
  await expect.poll(labels).toEqual({ first: 0 });
  await store.add([...rollout('growing', 'Let me see.', 2, {}), ...rollout('graded', 'return 2')]);
  await expect.poll(labels).toEqual({ first: 0, graded: 0 });
  const now = Date.now;
  const clock = vi.spyOn(Date, 'now').mockImplementation(() => now() + 31_000);
  onTestFinished(() => clock.mockRestore());
  await expect.poll(labels).toEqual({ first: 0, graded: 0, growing: 0 });
  stop.abort();
  await running;
  expect(judge.requests).toHaveLength(3);
});

function deferred(): { promise: Promise<void>; resolve(): void } {
  let resolve = (): void => {};
  const promise = new Promise<void>((done) => {
    resolve = done;
  });
  return { promise, resolve };
}
