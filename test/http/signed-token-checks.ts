import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { ALL_ROUTES } from '../../lib/http/routes/all.ts';
import type { Added, Api, Sending } from '../support/api.ts';
import { expectRefusal } from '../support/refusal.ts';

// What the local server and the deployed functions must both do. The routes come from the table, so a new one is covered.

export const bearer = (token: string) => ({ headers: { authorization: `Bearer ${token}` } });

export const issue = (api: Api, admin: string, access: string, stores: string, ttl_secs = 3600) =>
  api.require<{ token: string; expires_at: string }>(201, 'POST', '/tokens', {
    json: { access, stores, ttl_secs },
    ...bearer(admin),
  });

const APPEND_ROUTES = ['records', 'uploads', 'uploads/payloads', 'writes'].map(
  (path) => `POST /rollouts/{name}/${path}`,
);
/** The routes that name no store in their path or body, and that a signed token may use. */
const FOR_ANY_STORE = ['GET /rollouts', 'GET /runs', 'GET /openapi.json'];

/** The same signature, under a grant for every store. */
function widened(token: string): string {
  const [prefix, grant = '', signature] = token.split('.');
  const wider = { ...JSON.parse(Buffer.from(grant, 'base64url').toString()), stores: '*' };
  return [prefix, Buffer.from(JSON.stringify(wider)).toString('base64url'), signature].join('.');
}

/** `api` has no token of its own. Answers the tokens that were used. */
export async function checkEveryRoute(api: Api, admin: string): Promise<string[]> {
  const expired = await issue(api, admin, 'write', 'mine', 1);
  const write = (await issue(api, admin, 'write', 'mine')).token;
  const read = (await issue(api, admin, 'read', 'mine')).token;
  const append = (await issue(api, admin, 'append', 'mine')).token;
  const misspelt = write.slice(0, -1) + (write.endsWith('A') ? 'B' : 'A');
  for (const name of ['mine', 'mine2'])
    await api.require(201, 'POST', '/rollouts', { json: { name }, ...bearer(admin) });
  await sleep(Date.parse(expired.expires_at) - Date.now() + 5);

  for (const { method, path, access } of ALL_ROUTES.filter((route) => route.access !== 'none')) {
    const route = `${method} ${path}`;
    const send = async (token: string, name: string) => {
      const body: Sending = route === 'POST /rollouts' ? { json: { name } } : {};
      const filled = path.replace('{name}', name).replace(/\{\w+\}/g, 'x');
      return api.send(method, filled, { ...body, ...bearer(token) });
    };
    const expectLetIn = async (isLetIn: boolean, token: string) =>
      expect(isLetIn ? [200, 201, 400, 404, 409] : [403], route).toContain((await send(token, 'mine')).status);

    expectRefusal(await send(expired.token, 'mine'), 'UNAUTHENTICATED', `expired at ${expired.expires_at}`);
    for (const altered of [widened(write), misspelt]) expectRefusal(await send(altered, 'mine'), 'UNAUTHENTICATED');
    await expectLetIn(APPEND_ROUTES.includes(route), append);
    await expectLetIn(access === 'read', read);
    await expectLetIn(access !== 'admin', write);
    if (FOR_ANY_STORE.includes(route)) continue;
    for (const token of [write, append]) {
      const [existing, absent] = [await send(token, 'mine2'), await send(token, 'mine3')];
      expect([existing.status, absent.status], route).toEqual([403, 403]);
      expect(JSON.stringify(existing.body).replace('mine2', 'mine3')).toBe(JSON.stringify(absent.body));
    }
  }
  // It does hear what became of its own writes.
  const asWriter = (json: object, query?: Sending['query']) => ({ json, query, ...bearer(append) });
  const addAs = async (content: string, flush: boolean) => {
    const sending = asWriter({ records: [{ id: 'a', rollout_id: 'r', content }] }, { flush });
    return (await api.store('mine').require<Added>(201, 'POST', '/records', sending)).write_token;
  };
  const write_tokens = [await addAs('first', true), await addAs('rival', true), await addAs('late', false)];
  expect(await api.store('mine').require(200, 'POST', '/writes', asWriter({ write_tokens }))).toEqual({
    unsealed: [write_tokens[2]],
    set_aside: [{ write_token: write_tokens[1], conflicting_rows: 1, fenced_rows: 0 }],
  });

  const namesFor = async (token: string, path: string) =>
    (await api.require<{ stores: { name: string }[] }>(200, 'GET', path, bearer(token))).stores.map(({ name }) => name);
  for (const path of ['/rollouts', '/runs'])
    expect([await namesFor(read, path), await namesFor(admin, path)]).toEqual([['mine'], ['mine', 'mine2']]);
  return [expired.token, write, read, append];
}
