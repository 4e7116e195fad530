import { expect, onTestFinished, test, vi } from 'vitest';
import { RolloutClient } from '../../clients/typescript/index.ts';
import { folderBackend } from '../support/backends.ts';
import { range, record } from '../support/records.ts';
import { serve } from '../support/serve.ts';
import { connected } from './connected.ts';
import { useOwnSpool } from './own-spool.ts';

useOwnSpool();

const other = (id: string) => record(id, { content: 'different' });

test("a writer that goes on hears of it after somebody else's flush, and not of their conflicts", async () => {
  const { store, direct, conflicts } = await connected();
  await direct.add([record('a'), other('a')], { flush: true });
  const { write_tokens } = await store.add([other('a')]);
  await store.add([record('b')]);
  await direct.flush();
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 60_000 });
  onTestFinished(() => void vi.useRealTimers());
  await store.add([record('c')]);
  await expect.poll(() => conflicts).toEqual([{ store: 'run', write_token: write_tokens[0], conflicting_rows: 1 }]);
});

test('checks that overlap tell of a conflict once', async () => {
  const { store, direct, conflicts } = await connected();
  await store.add([record('a'), other('a')]);
  await direct.flush();
  await Promise.all(range(4).map(() => store.flush()));
  expect(conflicts).toHaveLength(1);
});

test('by default a conflict is a process warning', async () => {
  const store = await new RolloutClient({ url: (await serve(folderBackend.newEnv())).url }).createStore('run');
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  await store.add([record('a'), other('a')], { flush: true });
  expect(warn.mock.calls).toEqual([
    [expect.stringContaining('1 record(s) sent to run'), 'RolloutStoreConflictWarning'],
  ]);
});

test('more writes than one request takes are all asked about', async () => {
  const { store, direct, conflicts } = await connected();
  const { write_token } = await direct.add([record('a'), other('a')], { flush: true });
  const send = vi.spyOn(globalThis, 'fetch');
  onTestFinished(() => send.mockRestore());
  const stale = (nth: number) => write_token.replace(/\w+$/, String(nth).padStart(8, '0'));
  for (const token of [...range(1000).map(stale), write_token]) {
    send.mockResolvedValueOnce(Response.json({ write_token: token, attempt: 0 }));
    await store.add([record('a')]);
  }
  await store.flush();
  expect(conflicts).toEqual([{ store: 'run', write_token, conflicting_rows: 1 }]);
});
