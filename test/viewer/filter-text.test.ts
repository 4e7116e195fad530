import { expect, test } from 'vitest';
import { narrowed, parseWhere, takeStep } from '../../clients/viewer/filter-text.ts';
import { testsInFlag } from '../../lib/shapes/typed-filter.ts';

test.for([
  [' ', {}],
  ['step>=3 step < 7 role!=tool', { step: { gte: 3, lt: 7 }, any: { role: { ne: 'tool' } } }],
  [
    'dataset=12 metadata.n=12 metadata.s="12"',
    { dataset: { eq: '12' }, 'metadata.n': { eq: 12 }, 'metadata.s': { eq: '12' } },
  ],
  [
    'content~"no \\"such\\" file" metadata.x~4',
    { any: { content: { contains: 'no "such" file' } }, 'metadata.x': { contains: '4' } },
  ],
  ['text*~"a b+" content~~/a', { any: { text: { matches: 'a b+' }, content: { contains: '~/a' } } }],
  ['policy_version>=8 policy_version!=9', { policy_version: { gte: 8, ne: '9' } }],
  ['step=null reward!=null', { step: { is_null: true }, reward: { is_null: false } }],
  ["dataset=x problem_id='a b'", { dataset: { eq: 'x' }, problem_id: { eq: 'a b' } }],
  [
    String.raw`text*~'"\d"' metadata.n=007`,
    { any: { text: { matches: String.raw`"\d"` } }, 'metadata.n': { eq: '007' } },
  ],
  ['any.reward=0 reward=1 any.dataset=1', { any: { reward: { eq: 0 }, dataset: { eq: '1' } }, reward: { eq: 1 } }],
  ['{"role":"tool","any":{"content":"a"},"step":null}', { any: { role: 'tool', content: 'a' }, step: null }],
  ['notes~cheat stop_reason=""', { any: { notes: { contains: 'cheat' } }, stop_reason: { eq: '' } }],
  ['{"step":{"in":[1,2]}}', { step: { in: [1, 2] } }],
] as const)('the filter %j is read', ([text, filters]) => {
  expect(parseWhere(text)).toEqual(filters);
});

test.for([
  ['step>=3 tool', 'unclear at “tool”'],
  ['content~"open', 'unclear at'],
  ["dataset='open", 'unclear at'],
  ['dataset==x', 'no sign that a filter knows'],
  ['step=>3', 'no sign that a filter knows'],
  ['dataset=~x', 'no sign that a filter knows'],
  [String.raw`text*~"\d"`, 'single quotes'],
  ['{"step":', 'not valid JSON'],
] as const)('the filter %j is refused', ([text, message]) => {
  expect(() => parseWhere(text)).toThrow(message);
});

test.for(['plain', 'null', '', 'a "b" c=d', '007'])('a link that filters on %j finds just that', (value) => {
  expect(parseWhere(narrowed('', 'dataset', value))).toEqual({ dataset: { eq: value } });
});

test('a number may start or end with its point', () => {
  expect(parseWhere('reward>.5 reward<=1. dataset=.5')).toEqual({
    reward: { gt: 0.5, lte: 1 },
    dataset: { eq: '.5' },
  });
});

test('a second test of one kind holds beside the first, but nothing equals two values', () => {
  expect(parseWhere('dataset!=a dataset!=b dataset!=c')).toEqual({
    dataset: { ne: 'a' },
    and: [{ dataset: { ne: 'b' } }, { dataset: { ne: 'c' } }],
  });
  expect(parseWhere('text~a text~b')).toEqual({ any: { text: { contains: 'a' }, and: [{ text: { contains: 'b' } }] } });
  expect(parseWhere('{"any":{"role":{"ne":"a"},"and":[{"step":1}]},"role":{"ne":"b"}}')).toEqual({
    any: { role: { ne: 'a' }, and: [{ step: 1 }, { role: { ne: 'b' } }] },
  });
  expect(() => parseWhere('{"role":"","any":{"role":"tool"}}')).toThrow('cannot equal two values');
  expect(parseWhere('role=tool role=tool')).toEqual({ any: { role: { eq: 'tool' } } });
});

test.for([
  ['metrics.pass rate>0.5', 'metrics.pass rate'],
  ['"metrics.pass rate">0.5', 'metrics.pass rate'],
  ['metrics."pass@k=1 ">0.5', 'metrics.pass@k=1 '],
  ["metadata.'a<b'>0.5", 'metadata.a<b'],
] as const)('%s names %j, in a line and in a flag', ([text, name]) => {
  expect(parseWhere(`step=1 ${text} reward=0`)).toEqual({ step: { eq: 1 }, [name]: { gt: 0.5 }, reward: { eq: 0 } });
  expect(testsInFlag(text, JSON.parse)).toEqual([[name, { gt: 0.5 }]]);
});

test('a link narrows a filter and keeps the rest of it, as text or as JSON', () => {
  expect(narrowed('reward<1 dataset!=a', 'dataset', 'b c')).toBe('reward<1 dataset="b c"');
  expect(parseWhere(narrowed('{"reward":0}', 'dataset', ''))).toEqual({ reward: 0, dataset: { eq: '' } });
});

test('only a test of the step itself names a step', () => {
  expect(takeStep('reward<1 step=5 dataset=a')).toEqual({ step: '5', rest: 'reward<1 dataset=a' });
  for (const text of ['step>=5', 'text~" step=5 "', 'any.step=5']) expect(takeStep(text)).toEqual({ rest: text });
});
