import { expect, test } from 'vitest';
import { parametersIn, parseQuery } from '../../lib/http/parameters.ts';
import { GroupQuery, ListQuery, StatsQuery } from '../../lib/shapes/reads.ts';
import { AddQuery } from '../../lib/shapes/store.ts';
import { folderBackend } from '../support/backends.ts';
import { expectRefusal } from '../support/refusal.ts';
import { serveStore } from '../support/serve.ts';

test.for([
  ['flush', AddQuery, { flush: true }],
  ['flush=True&attempt=2&upload=007', AddQuery, { flush: true, attempt: 2, upload: '007' }],
  ['flush=False', AddQuery, { flush: false }],
  ['limit=18446744073709551615', ListQuery, { limit: Number.MAX_SAFE_INTEGER }],
  ['columns=a,b,', ListQuery, { columns: ['a', 'b'] }],
  ['columns=', ListQuery, {}],
  ['by=["metrics.a, b"]&from=-1', StatsQuery, { by: ['metrics.a, b'], from: -1 }],
  ['size=2&wait=90.5', GroupQuery, { size: 2, wait: 20 }],
] as const)('?%s is read as it is meant', ([search, shape, values]) => {
  expect(parseQuery(shape, new URLSearchParams(search))).toEqual(values);
});

test.for([
  ['flush=soon', AddQuery, 'flush: expected true or false, found "soon"'],
  ['limit=ten', ListQuery, 'limit: expected a whole number, found "ten"'],
  ['limit=', ListQuery, 'limit: expected a whole number, found ""'],
  ['offset=1.5', ListQuery, 'offset: expected a whole number, found 1.5'],
  ['limit=1&limit=1', ListQuery, 'limit: given twice'],
  ['columns=[1]', ListQuery, 'columns.0: expected text, found 1'],
  ['columns=["a"', ListQuery, 'columns: not valid JSON'],
  ['constructor=1', AddQuery, 'Unknown parameter "constructor"; this route takes upload, payloads, flush, attempt'],
  ['a=1', undefined, 'this route takes none'],
  ['', GroupQuery, 'size: required. How many rewarded rollouts complete a group.'],
  ['size=0', GroupQuery, 'size: expected 1 or more, found 0'],
  ['size=1&wait=-1', GroupQuery, 'wait: expected seconds, from 0 to 20, found -1'],
  ['order=step', StatsQuery, 'order: expected reward or -reward, found "step"'],
] as const)('?%s is refused with its place and its cure', ([search, shape, message]) => {
  expect(() => parseQuery(shape, new URLSearchParams(search))).toThrow(message);
});

test('in a body, tests keep a bare NaN and every digit, and null leaves a parameter out', () => {
  const where = '{"reward":NaN,"problem_id":1.10}';
  const body = Buffer.from(`{"where":${where},"columns":["reward"],"limit":3,"consistent":true,"as_of":null}`);
  expect(parseQuery(ListQuery, parametersIn(body))).toEqual({ where, columns: ['reward'], limit: 3, consistent: true });
});

test('white space in columns is part of a name, which the refusal shows', async () => {
  const store = await serveStore(folderBackend.newEnv());
  const reply = await store.send('GET', '/records', { query: { columns: 'content, reward' } });
  expectRefusal(reply, 'INVALID_REQUEST', 'unknown field " reward"; did you mean "reward"?');
});
