import { expect, test } from 'vitest';
import * as z from 'zod';
import { ALL_ROUTES } from '../../lib/http/routes/all.ts';
import type { Added, Sending } from '../support/api.ts';
import { folderBackend } from '../support/backends.ts';
import { record, tokenRecord } from '../support/records.ts';
import { serve } from '../support/serve.ts';

const ARROW = 'application/vnd.apache.arrow.stream';

type Described = { content?: Record<string, { schema?: object }> };
interface Document {
  openapi: string;
  paths: Record<string, Record<string, { requestBody?: Described; responses: Record<string, Described> }>>;
  components: { schemas: object };
}

/** Throws unless `value` fits. Objects are closed, so that a field that the document lacks fails too. */
function check(document: Document, described: Described | undefined, value: unknown): void {
  const schema = described?.content?.['application/json']?.schema;
  expect(schema).toBeDefined();
  const whole = JSON.stringify({ ...schema, $defs: document.components.schemas }, (_, part) =>
    part?.type === 'object' ? { additionalProperties: false, ...part } : part,
  );
  z.fromJSONSchema(JSON.parse(whole.replaceAll('#/components/schemas/', '#/$defs/'))).parse(value);
}

test('the OpenAPI document has every route, and describes real requests and replies', async () => {
  const { api } = await serve(folderBackend.newEnv({ ROLLOUT_ADMIN_TOKEN: 'ruling' }));
  const admin = { authorization: 'Bearer ruling' };
  const document = await api.require<Document>(200, 'GET', '/openapi.json', { headers: admin });
  expect(document.openapi).toBe('3.1.0');
  const called = new Set(['GET /openapi.json']);
  const values: Record<string, string> = { name: 'run', id: 'a', rollout_id: 'rollout-of-a' };

  async function call<Body>(route: string, sending: Sending = {}, expected?: number): Promise<Body> {
    called.add(route);
    const [method = '', path = ''] = route.split(' ');
    const operation = document.paths[`/api/v1${path}`]?.[method.toLowerCase()];
    if (sending.json) check(document, operation?.requestBody, sending.json);
    const filled = path.replace(/\{(\w+)\}/g, (_, name) => values[name] ?? '');
    const { status, headers, body } = await api.send<Body>(method, filled, {
      ...sending,
      headers: { ...admin, ...sending.headers },
    });
    const described = operation?.responses[expected ? 'default' : status];
    expect(described, `${route} answered ${status}`).toBeDefined();
    if (expected) expect(status).toBe(expected);
    const type = headers.get('content-type');
    if (type === 'application/json') check(document, described, body);
    else if (type) expect(described?.content).toHaveProperty([type]);
    return body;
  }

  const S = '/rollouts/{name}';
  await call('POST /rollouts', { json: { name: 'run', config: [1], tags: ['a'] } });
  await call(`PATCH ${S}`, { json: { config: null, merge_config: { lr: 1 }, add_tags: ['b'] } });
  await call('POST /rollouts', { json: { name: 'run' } }, 409);
  await call('POST /tokens', { json: { access: 'append', stores: 'run*', ttl_secs: 60 } });
  const records = [
    { ...tokenRecord('a', 3), step: 1, binary_payload: 'AA==', relationships: [{ target_id: 'b', relation: 'x' }] },
    { ...record('b'), reward: 'NaN', input_logprobs: [null, '-Infinity'], loss_mask: [true], dataset: null },
    record('c', { group_id: 'g', reward: 1, stop_reason: 'length', metrics: { format: true, odd: 'NaN' as never } }),
    record('a', { binary_payload: 'AQ==' }),
  ];
  values.write_token = (await call<Added>(`POST ${S}/records`, { json: { records } })).write_token;
  for (const path of ['flush', 'cleanup', 'compact', 'uploads']) await call(`POST ${S}/${path}`);
  await call(`POST ${S}/uploads/payloads`, { json: { sha256: ['0'.repeat(64)] } });
  expect(await call(`POST ${S}/query/payloads`, { json: { ids: ['a'] } })).toHaveProperty('payloads.0');
  expect(await call(`POST ${S}/writes`, { json: { write_tokens: [values.write_token] } })).toHaveProperty(
    'set_aside.0',
  );
  for (const path of ['/health', '/rollouts', '/runs', S]) await call(`GET ${path}`);
  const reads = 'observe writes/{write_token} compact/stats records records/{id} records/{id}/blob stats';
  for (const path of [...reads.split(' '), 'trajectories/{rollout_id}']) await call(`GET ${S}/${path}`);
  await call(`GET ${S}/records`, { headers: { accept: ARROW } });
  await call(`GET ${S}/records/{id}`, { query: { id: 'unknown' } });
  for (const query of [{ size: 1 }, { size: 2, incomplete: true }])
    expect(await call(`GET ${S}/groups`, { query })).toHaveProperty('groups.0');
  const where = { step: { is_null: true } };
  const queries = {
    records: {},
    trajectories: { order: 'reward' },
    groups: { size: 1 },
    stats: { by: ['step', 'dataset'] },
  };
  for (const [name, json] of Object.entries(queries))
    await call(`POST ${S}/query/${name}`, { json: { where, ...json } });
  expect(await call(`GET ${S}/trajectories`)).toHaveProperty('rollouts.2.metrics');
  await call(`GET ${S}/stats`, { query: { by: 'group' } });
  await call(`GET ${S}/trajectories`, { headers: { accept: ARROW } });
  await call(`GET ${S}/groups`, { query: { size: 1 }, headers: { accept: ARROW } });
  expect(
    await call(`POST ${S}/records`, { body: '{"id":"x"}', headers: { 'content-type': 'application/x-ndjson' } }, 400),
  ).toHaveProperty('error.record', 0);
  const { rejected } = await call<{ rejected: { url: string }[] }>(`GET ${S}/rejected`);
  [values.rejection = '', values.item = ''] = rejected[0]?.url.split('/').slice(-2) ?? [];
  await call(`GET ${S}/rejected/{rejection}/{item}`);
  await call(`GET ${S}/tokenizer`);
  await call(`POST ${S}/tokenizer`, { body: '{"model":{"vocab":{"a":0}}}' });
  for (const path of ['tokenizer', 'tokenizer/file']) await call(`GET ${S}/${path}`);
  await call(`POST ${S}/checkout`, {}, 400);
  await call(`POST ${S}/rewind`, { json: { to: 2, if_version: 3 } });
  await call(`POST ${S}/erase`, { json: { rollout_ids: ['rollout-of-b'] } });
  expect(await call(`GET ${S}/observe`)).toMatchObject({ row_count: 1, rewinds: [{ to: 2 }] });
  await call(`DELETE ${S}`);
  await call(`POST ${S}/purge`);

  expect(called).toEqual(new Set(ALL_ROUTES.map(({ method, path }) => `${method} ${path}`)));
});
