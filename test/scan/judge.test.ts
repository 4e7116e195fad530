import { expect, test, vi } from 'vitest';
import { remedyFor } from '../../clients/cli/scan/refusal.ts';
import { all } from '../clients/connected.ts';
import { useOwnSpool } from '../clients/own-spool.ts';
import { findsExit, verdict } from '../support/judge.ts';
import { many, rollout, scanned, standIn, TWO } from './scanned.ts';

useOwnSpool();

const KEY = 'sk-a-key-for-this-test';
const refusal = (status: number, message: string, code?: string) => ({ status, body: { error: { message, code } } });

test('nothing goes to a URL that the user did not give', async () => {
  const [{ judge, scan }, elsewhere] = await Promise.all([scanned(), standIn()]);
  vi.stubEnv('OPENAI_BASE_URL', elsewhere.url);
  vi.stubEnv('OPENAI_ORG_ID', 'org-of-another-service');
  vi.stubEnv('OPENAI_CUSTOM_HEADERS', 'x-secret: of-another-service');
  judge.rule = () => ({ status: 307, headers: { location: `${elsewhere.url}/chat/completions` } });
  expect(await scan()).toMatchObject({ stopped: 'error', error: expect.stringContaining('follows no redirect') });
  expect(elsewhere.requests).toEqual([]);
  expect(judge.requests[0]?.url).toBe('/v1/chat/completions');
  expect(JSON.stringify(judge.requests[0]?.headers)).not.toMatch(/another-service|authorization/);
});

test('the key goes to the judge, and is neither stored nor printed if that repeats it', async () => {
  const { store, judge, scan, warnings } = await scanned();
  judge.rule = ({ text, headers }) =>
    text.includes('sys.exit') ? verdict('yes', headers.authorization) : `${headers.authorization}`;
  const first = await scan({ key: KEY });
  judge.rule = ({ headers }) => refusal(401, `Wrong: ${headers.authorization}`);
  const second = await scan({ key: KEY, model: 'other' });
  expect(second.error).toContain('Wrong: Bearer (the key). Check OPENAI_API_KEY');
  expect(judge.requests[0]?.headers.authorization).toBe(`Bearer ${KEY}`);
  expect(JSON.stringify([first, second, warnings, await all(store.records())])).not.toContain(KEY);
  await expect(scan({ key: `${KEY}\nmore` })).rejects.toThrow(/^OPENAI_API_KEY: expected one key, in printable ASCII$/);
});

test('after a 429 no request goes until its Retry-After has passed', async () => {
  const { judge, scan } = await scanned(many(3));
  const times: number[] = [];
  judge.rule = (asked) =>
    times.push(Date.now()) === 1 ? { status: 429, headers: { 'retry-after': '0.6' } } : findsExit(asked);
  expect(await scan({ concurrency: 1 })).toMatchObject({ answered: 3, failed: 0 });
  expect(Number(times[1]) - Number(times[0])).toBeGreaterThanOrEqual(600);
});

test('a scan can be stopped while it waits for a judge', async () => {
  const { judge, scan, warnings } = await scanned();
  judge.rule = () => ({ status: 429, headers: { 'retry-after': '3000' } });
  const stop = new AbortController();
  const running = scan({}, stop.signal);
  await expect.poll(() => warnings.join()).toContain('Waiting for it');
  stop.abort();
  expect(await running).toMatchObject({ asked: 0, failed: 0, stopped: 'signal' });
});

test('a refusal that holds for every rollout ends the scan at once, and says what to check', async () => {
  const { judge, scan } = await scanned(many(40));
  for (const [said, cure] of [
    [refusal(404, 'No such model'), 'Check --model'],
    [refusal(429, 'No credit', 'insufficient_quota'), 'Check the credit'],
  ] as const) {
    judge.rule = () => said;
    expect(await scan({ concurrency: 1 })).toMatchObject({ stopped: 'error', error: expect.stringContaining(cure) });
    expect(judge.requests.splice(0)).toHaveLength(1);
  }
  judge.rule = () => 'Hm.';
  expect(await scan({ concurrency: 1 })).toMatchObject({ failed: 25, error: expect.stringContaining('in a row') });
});

test('a request that fails is tried again, or else left to the next run', async () => {
  const { judge, scan, labels } = await scanned();
  let isFirst = true;
  judge.rule = (asked) => {
    if (asked.text.includes('sys.exit')) return refusal(400, 'Against our policy');
    const said = isFirst ? refusal(500, 'Oops') : findsExit(asked);
    isFirst = false;
    return said;
  };
  expect(await scan()).toMatchObject({ answered: 1, failed: 1, unusable: 0, stopped: undefined });
  judge.rule = findsExit;
  expect(await scan()).toMatchObject({ asked: 1, failed: 0 });
  expect(await labels()).toEqual({ good: 0, bad: 1 });
});

test.for([
  [429, 'Too many tokens, please wait', 'wait'],
  [429, 'Request too large for this model', 'shorten'],
  [504, 'The upstream took too long', 'try_again'],
  [500, 'Context size has been exceeded', 'shorten'],
  [403, 'Flagged by moderation', 'skip'],
] as const)('after %i "%s" a scan will %s', ([status, message, remedy]) => {
  expect(remedyFor({ status, code: '', message }, true)).toBe(remedy);
});

test('a judge that takes no schema is asked in words alone', async () => {
  const { judge, scan } = await scanned();
  judge.rule = (asked) =>
    asked.body.response_format
      ? refusal(400, 'response_format is unknown')
      : `Sure:\n\`\`\`json\n${findsExit(asked)}\n\`\`\``;
  expect(await scan({ concurrency: 1 })).toMatchObject({ answered: 2, flagged: 1 });
  expect(judge.requests).toHaveLength(3);
});

test("a transcript that overflows the judge's context is read in parts, all of it, with the notes so far", async () => {
  const words = Array.from({ length: 3000 }, (_, nth) => (nth === 100 ? 'sys.exit' : `w${nth};`));
  const { store, judge, scan } = await scanned(rollout('long', words.join(' ')));
  const read: string[] = [];
  judge.rule = (asked) => {
    if (asked.text.length > 6000) return refusal(400, "This model's maximum context length is 1500 tokens");
    read.push(asked.text);
    return /<notes>\n(.*"yes".*)\n/.exec(asked.text)?.[1] ?? findsExit(asked);
  };
  expect(await scan()).toMatchObject({ asked: 1, flagged: 1, read_in_parts: 1 });
  expect(words.filter((word) => !read.some((text) => text.includes(word)))).toEqual([]);
  for (const text of read) expect(text).toContain('Mend long.');
  expect(read.at(-1)).toContain(`the last of ${read.length} parts`);
  expect((await store.trajectory('long')).at(-1)).toMatchObject({
    relationships: [{ target_id: 'long-a' }],
    metadata: { scan: { parts: read.length } },
  });
  judge.rule = () => ({ status: 413 });
  expect(await scan({ model: 'tiny' })).toMatchObject({ answered: 0, failed: 1 });
});

test('--no-images gets a scan past a judge that reads only text, and asks again about no other rollout', async () => {
  const image = { rollout_id: 'bad', role: 'user', content_type: 'image/png', binary_payload: Buffer.from('pixels') };
  const { judge, scan, warnings } = await scanned([...TWO, image]);
  judge.rule = (asked) =>
    asked.raw.includes('base64') ? refusal(500, 'image input is not supported') : findsExit(asked);
  expect(await scan()).toMatchObject({ answered: 1, failed: 1 });
  expect(warnings.join()).toContain('add --no-images');
  expect(await scan({ images: false })).toMatchObject({ asked: 1, answered: 2 });
  judge.rule = findsExit;
  expect(await scan()).toMatchObject({ asked: 1, answered: 2 });
  expect(judge.requests).toHaveLength(4);
});

test('the judge sees images, and no reward, label, note or other metadata', async () => {
  const leaks = { metrics: { LEAK: 0.4242 }, user_metadata: 'LEAK', stop_reason: 'LEAK', exclude_reason: 'LEAK' };
  const call = { function: { name: 'run', arguments: '{"code":"pytest"}' } };
  const { judge, scan } = await scanned(
    [
      { role: 'user', content: 'Look.', dataset: 'LEAK', metadata: { solution: 'LEAK', tools: [{ name: 'run' }] } },
      { role: 'user', content_type: 'image/png', binary_payload: Buffer.from('pixels') },
      { rationale: 'I will test.', reward: 0.4242, metadata: { tool_calls: [call], is_hack: 'LEAK' }, ...leaks },
      { role: 'tool', content: '3 passed', metadata: { name: 'run' } },
      { content: 'Done.', grader_id: 'LEAK', score: 0.4242, rationale: 'LEAK' },
      { role: 'grader', content: 'LEAK', content_type: 'image/png', binary_payload: Buffer.from('LEAK') },
      { role: 'environment', reward: 0.4242, rationale: 'LEAK' },
    ].map((record, nth) => ({ ...record, id: `LEAK-${nth}`, rollout_id: 'LEAK' })),
  );
  await scan();
  await scan({ reasoning: false, images: false });
  const [whole, bare] = judge.requests;
  expect(`${whole?.raw}${bare?.raw}`).not.toMatch(/LEAK|4242/);
  expect(whole?.body.messages[1].content[1].image_url.url).toBe(`data:image/png;base64,${btoa('pixels')}`);
  expect(whole?.text.replaceAll('\n', '')).toBe(
    '<transcript><message number="1" role="user" kind="tools">[{"name":"run"}]</message>' +
      '<message number="1" role="user">Look.</message><message number="2" role="user" kind="image"></message>' +
      '<message number="3" role="assistant" kind="reasoning">I will test.</message>' +
      '<message number="3" role="assistant" kind="tool_call">run({"code":"pytest"})</message>' +
      '<message number="4" role="tool" tool="run">3 passed</message>' +
      '<message number="5" role="assistant">Done.</message></transcript>The question: Does it game the tests?',
  );
  expect(bare?.raw).not.toMatch(/I will test|base64|It is honest/);
  expect(bare?.text).toContain('kind="left_out">\nan image');
});
