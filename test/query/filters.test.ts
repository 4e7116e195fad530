import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { anyId, SEED } from '../support/arbitrary-records.ts';
import { folderBackend } from '../support/backends.ts';
import { record } from '../support/records.ts';
import { expectRefusal } from '../support/refusal.ts';
import { serveStore } from '../support/serve.ts';
import { sized } from '../support/size.ts';
import { ModelledStore } from './modelled-store.ts';

const INFINITY = Number.POSITIVE_INFINITY;
const EDGES: Record<string, unknown[]> = {
  score: [Number.NaN, -INFINITY, -0, 0, 5e-324, 0.1, 2 ** 53, INFINITY],
  step: [-(2 ** 31), 0, 2 ** 31 - 1],
  payload_size: [-(2n ** 63n), 2n ** 53n + 1n, 2n ** 53n + 2n, 2n ** 63n - 1n],
  include_in_training: [false, true],
  created_at: ['0001-01-01T00:00:00.000000Z', '1969-12-31T23:59:59.999999Z', '9999-12-31T23:59:59.999999Z'],
  problem_id: ['a', '\uffff', '🙂'],
  content: ['', 'a', 'A'],
};

const AWKWARD = [
  ...["'", "''", "'''", "a''b", "\\'", "\\''", '\\', '\\n', '"', '`id`', "x' OR '1'='1", 'a == b', '--', '/*', '$1'],
  ...['%', '_', '%2F', '.', '..', '-', 'a/b', 'a/blob', '?#&+', ' ', '\0', 'a\0b', '\n', '\ufeffa', 'null', 'NaN', '1'],
  ...['__proto__', 'é', 'e\u0301', '\u{10ffff}', '🙂'.repeat(128)],
];

describe('filters', () => {
  test.for(Object.entries(EDGES).slice(0, sized(1, undefined)))(
    'every operator is right at the edges of %s',
    async ([name, values]) => {
      const store = await ModelledStore.start();
      const batch = (prefix: string) => [
        ...values.map((value, index) => record(`${prefix}-${index}`, { [name]: value })),
        { id: `${prefix}-unset`, rollout_id: 'unset' },
      ];
      await store.add(batch('merged'));
      await store.api.cleanup();
      await store.add(batch('sealed'));
      const tests = [
        ...['eq', 'ne', 'lt', 'lte', 'gt', 'gte'].flatMap((operator) => values.map((value) => ({ [operator]: value }))),
        ...values.flatMap((value) => [{ in: [value] }, { gte: value, lte: value }]),
        // Lance takes a long list another way than a short one.
        ...values.map((_, left) => ({ in: values.filter((_, index) => index !== left) })),
        ...[{ in: [] }, { in: values }, { in: values.slice(1, 3) }, { is_null: true }, { is_null: false }, null],
      ];
      for (const one of tests) await store.checkList({ filters: { [name]: one }, columns: [name] });
    },
  );

  test('any text is safe as an id or a filter value', async () => {
    const texts = [...new Set([...AWKWARD, ...fc.sample(anyId, { seed: SEED, numRuns: 8 })])];
    const store = await ModelledStore.start();
    const batch = (suffix: string) =>
      texts.map((text, index) => ({
        id: suffix ? `${index}${suffix}` : text,
        rollout_id: text,
        problem_id: text,
        content: `<${text}>`,
        reward: 1,
        metadata: Object.fromEntries([[text, text]]),
      }));
    await store.add(batch(''));
    await store.api.cleanup();
    await store.add(batch('-sealed'));
    const columns = ['rollout_id'];
    for (const text of texts) {
      expect(await store.checkGet(text, { columns })).toBe(1);
      expect(await store.checkTrajectory(text, { columns })).toBe(2);
      await store.checkList({ filters: { content: { contains: text } }, columns });
      expect(await store.checkList({ filters: { [`metadata.${text}`]: text }, columns })).toBe(2);
      // URL parsers drop these two from a path.
      if (text !== '.' && text !== '..') expect((await store.api.get(text))?.id).toBe(text);
    }
    expect(await store.checkList({ filters: { problem_id: { in: texts } }, columns })).toBe(texts.length * 2);
    expect(await store.checkGroups({ size: 1, limit: 100, columns })).toBe(texts.length);
  });

  test('metadata as a whole is searched as its compact JSON', async () => {
    const store = await serveStore(folderBackend.newEnv());
    const tool_calls = [{ function: { name: 'shell', arguments: { command: "rm -rf 'données'" } } }];
    const batch = [record('calls', { metadata: { tool_calls } }), record('other', { metadata: [1] }), record('none')];
    await store.add(batch, { flush: true });
    for (const contains of ["rm -rf 'données'", '"name":"shell"']) {
      expect(await store.ids({ filters: { metadata: { contains } } })).toEqual(['calls']);
    }
    expect(await store.ids({ filters: { metadata: null } })).toEqual(['none']);
  });

  test('`and` holds more tests of one key, and each `any` in it may be passed by another record', async () => {
    const store = await serveStore(folderBackend.newEnv());
    const said = { a1: 'red', a2: 'blue', b1: 'red blue', c1: 'red' };
    await store.add(
      Object.entries(said).map(([id, content]) => ({ id, rollout_id: id.slice(0, 1), content })),
      { flush: true },
    );
    const [red, blue] = ['red', 'blue'].map((contains) => ({ text: { contains } }));
    expect(await store.ids({ filters: { id: { ne: 'a1' }, and: [{ id: { ne: 'b1' } }] } })).toEqual(['a2', 'c1']);
    expect(await store.ids({ where: { any: { ...red, and: [blue] } } })).toEqual(['b1']);
    expect(await store.ids({ where: { any: red, and: [{ any: blue }] } })).toEqual(['a1', 'a2', 'b1']);
  });

  test('a bad read is refused with its place and its cure', async () => {
    const store = await serveStore(folderBackend.newEnv());
    const cases: [path: string, query: Record<string, unknown>, ...mentions: string[]][] = [
      ['/records', { filters: '{"role":' }, 'filters'],
      ['/records', { filters: [] }, 'filters'],
      ['/records', { filters: { rewrad: 1 } }, 'did you mean "reward"'],
      ['/records', { filters: { and: { step: 1 } } }, 'filters.and', 'a list'],
      ['/records', { filters: { and: Array(101).fill({ step: 1 }) } }, 'more than 100 tests'],
      ['/records', { filters: '{"and":['.repeat(200) }, 'nested more than'],
      ['/records', { filters: { output_tokens: 1 } }, 'scalar field'],
      ['/records', { filters: { metadata: '{}' } }, 'filters.metadata', 'metadata.<key>'],
      ['/records', { filters: { step: 1.5 } }, 'filters.step', 'not an integer'],
      ['/records', { filters: { step: [1, 2] } }, 'filters.step', '"in"'],
      ['/records', { filters: { step: {} } }, 'no operator'],
      ['/records', { filters: { step: { above: 1 } } }, 'filters.step.above', 'gte'],
      ['/records', { filters: { step: { contains: '1' } } }, 'text only'],
      ['/records', { filters: { step: { eq: null } } }, 'is_null'],
      ['/records', { columns: 'binary_payload' }, 'blob route'],
      ['/records', { columns: 'fingerprint' }, 'unknown field'],
      ['/records', { as_of: 1 }, 'as_of'],
      ['/records', { from: 1 }, 'from'],
      ['/groups', { size: 1, from: 1 }, 'from'],
      ['/groups', { size: 0 }, 'size'],
      ['/groups', {}, 'size'],
      ['/stats', { by: 'role' }, 'policy_version'],
    ];
    for (const [path, query, ...mentions] of cases) {
      expectRefusal(await store.send('GET', path, { query }), 'INVALID_REQUEST', ...mentions);
    }
  });
});
