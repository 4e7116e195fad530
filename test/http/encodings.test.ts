import { expect, test } from 'vitest';
import { folderBackend } from '../support/backends.ts';
import { expectRefusal } from '../support/refusal.ts';
import { serve, serveStore } from '../support/serve.ts';

const headers = { 'content-type': 'application/json' };

test.for([
  ['UTF-8 with a mark', (text: string) => Buffer.from(`\ufeff${text}\r\n`)],
  ["UTF-16, as PowerShell's > writes it", (text: string) => Buffer.from(`\ufeff${text}\r\n`, 'utf16le')],
] as const)('every JSON body may be saved as %s', async ([, save]) => {
  const { api } = await serve(folderBackend.newEnv());
  const post = (status: number, path: string, json: object) =>
    api.require(status, 'POST', `/rollouts${path}`, { body: save(JSON.stringify(json)), headers });
  await post(201, '', { name: 'run' });
  await post(201, '/run/records?flush', { records: [{ id: 'a', rollout_id: 'é', content: '数' }] });
  expect(await post(200, '/run/query/records', { filters: { content: '数' } })).toMatchObject({
    records: [{ id: 'a' }],
  });
  expect(await post(200, '/run/rewind', { rollout_ids: ['é'] })).toMatchObject({ hidden_rows: 1 });
});

test.for([
  ['Latin-1', Buffer.from('{"rollout_ids":["é"]}', 'latin1')],
  ['UTF-16 that is cut short', Buffer.from('\ufeff{"to":0}', 'utf16le').subarray(0, -1)],
] as const)('a body in %s is refused, with the cure', async ([, body]) => {
  const store = await serveStore(folderBackend.newEnv());
  expectRefusal(await store.send('POST', '/rewind', { body, headers }), 'INVALID_REQUEST', 'save it as UTF-8');
});
