// Requests as lance-context's Rust client makes them, and the fields without which it cannot read each reply.

import { expect, test } from 'vitest';
import * as z from 'zod';
import { describeBackends, folderBackend } from '../support/backends.ts';
import { records } from '../support/records.ts';
import { expectRefusal } from '../support/refusal.ts';
import { serve, serveStore } from '../support/serve.ts';
import { blobOf, MULTIPART_TYPE, metadataPart, multipart } from './requests.ts';

const [text, count] = [z.string(), z.int().nonnegative()];
const Store = z.object({ name: text, uri: text, version: count });
const Added = z.object({ version: count, ids: z.array(text), count });
const Record = z.looseObject({
  id: text,
  rollout_id: text,
  problem_id: text,
  sequence_order: z.int32(),
  role: text,
  created_at: z.iso.datetime(),
  content_type: text,
});
const Compacted = z.object({
  fragments_removed: count,
  fragments_added: count,
  files_removed: count,
  files_added: count,
});

// The client always sends these three, even at their defaults.
const BARE = { id: 'bare', rollout_id: 'r', sequence_order: 0, role: '', content_type: '' };
const FULL = {
  id: 'run:1 é',
  rollout_id: 'r',
  problem_id: 'p',
  dataset: 'sums',
  sequence_order: 1,
  role: 'artifact',
  created_at: '2026-03-04T05:06:07.123456789Z',
  content: 'four',
  content_type: 'image/png',
  model_input_string: 'in',
  model_output_string: 'out',
  rationale: 'why',
  problem_text: '2+2',
  user_metadata: 'mine',
  input_tokens: [1, 2],
  output_tokens: [3],
  num_input_tokens: 2,
  num_output_tokens: 1,
  output_logprobs: [-1e-7],
  input_logprobs: [-0.1, -0.2],
  ref_logprobs: [-0.3],
  loss_mask: [1],
  advantage: 0.3,
  reward: 0.7,
  raw_reward: 7,
  grader_id: 'judge',
  score: 0.9,
  include_in_training: true,
  exclude_reason: 'none',
  policy_version: 'v 1+',
  relationships: [{ target_id: 'bare', relation: 'follows', weight: 0.1 }],
  payload_size: 3,
  payload_checksum: 'own:1',
  artifact_type: 'screenshot',
  metadata: { tags: ['a'] },
};

describeBackends('a lance-context client', (backend) => {
  test('creates, fills, reads, compacts and deletes a store', async () => {
    const { api } = await serve(backend.newEnv());
    const store = api.store();
    expect((await api.send('GET', '/health')).body).toEqual({ status: 'ok' });
    // connect_or_create: a 404, then a create.
    expectRefusal(await store.send('GET', ''), 'NOT_FOUND');
    const json = { name: 'run', storage_options: null };
    Store.parse(await api.require(201, 'POST', '/rollouts', { json }));
    expectRefusal(await api.send('POST', '/rollouts', { json }), 'ALREADY_EXISTS');
    const { name, uri } = Store.parse(await store.require(200, 'GET', ''));
    expect((await api.send('GET', '/rollouts')).body).toEqual({ stores: [{ name, uri, tags: [] }] });

    expect(Added.parse(await store.add([BARE]))).toMatchObject({ ids: ['bare'], count: 1 });
    const body = multipart([metadataPart([FULL]), ['0', Uint8Array.of(0xff, 0xfe, 0x80)]]);
    Added.parse(await store.require(201, 'POST', '/records', { body, headers: { 'content-type': MULTIPART_TYPE } }));
    expect(await store.get('bare')).toBeNull();

    const options = { target_rows_per_fragment: 1000, materialize_deletions: true };
    expect(
      Compacted.parse(await store.require(200, 'POST', '/compact', { json: options })).fragments_added,
    ).toBeGreaterThan(0);
    const stats = await store.require(200, 'GET', '/compact/stats');
    expect(stats).toEqual({ total_fragments: 1, is_compacting: false, total_compactions: 1 });

    const stored = { ...FULL, created_at: '2026-03-04T05:06:07.123456Z' };
    expect(z.array(Record).parse((await store.list()).records)).toMatchObject([BARE, stored]);
    // The client puts an id in the path as it is.
    expect(await store.require(200, 'GET', `/records/${FULL.id}`)).toMatchObject({ record: stored });
    expect((await blobOf(store, FULL.id)).toString('hex')).toBe('fffe80');
    expectRefusal(await store.send('GET', '/records/bare/blob'), 'NOT_FOUND');
    expect(await store.ids({ limit: 5, offset: 1 })).toEqual([FULL.id]);
    const filters = { policy_version: 'v 1+', include_in_training: true };
    expect(await store.ids({ filters })).toEqual([FULL.id]);

    expectRefusal(await store.send('POST', '/checkout', { json: { version: 1 } }), 'INVALID_REQUEST', 'as_of');
    await store.require(204, 'DELETE', '');
  });
});

test('a list with no limit is whole', async () => {
  const store = await serveStore(folderBackend.newEnv());
  await store.add(records('turn', 5000, { rollout_id: 'r' }), { flush: true });
  expect(await store.ids({ filters: { rollout_id: 'r' } })).toHaveLength(5000);
});

test('a token can go as the password of Basic auth', async () => {
  const { api } = await serve(folderBackend.newEnv({ ROLLOUT_READ_TOKEN: 'secret' }));
  expectRefusal(await api.send('GET', '/rollouts'), 'UNAUTHENTICATED');
  await api.require(200, 'GET', '/rollouts', { headers: { authorization: `Basic ${btoa('any:secret')}` } });
});
