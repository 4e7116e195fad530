import * as z from 'zod/mini';
import { invalid } from '../../base/errors.ts';
import { STORE_NAME } from '../../format/keys.ts';
import { naming } from '../../record/bad-value.ts';
import { parseJson } from '../../record/json/values.ts';
import { StoreInfo } from '../../shapes/store.ts';
import { createStore, deleteStore, storeUri } from '../../store/state/catalog.ts';
import type { Runtime } from '../../store/state/runtime.ts';
import { readBody } from '../body.ts';
import { requireStore } from '../caller.ts';
import { routeOn, STORE } from '../route.ts';
import { tokenRoutes } from './tokens.ts';

const route = routeOn<Runtime>();

export const adminRoutes = [
  route({
    method: 'POST',
    path: '/rollouts',
    access: 'write',
    summary: 'Create a store',
    body: { json: z.object({ name: z.string().check(z.regex(STORE_NAME)) }) },
    status: 201,
    reply: { json: StoreInfo },
    async handle({ runtime, request, caller }) {
      const name = nameToCreate(await readBody(request));
      requireStore(caller, name);
      await createStore(runtime, name);
      return { name, uri: storeUri(runtime, name), version: 0, attempt: 0 };
    },
  }),
  route({
    method: 'DELETE',
    path: STORE,
    access: 'admin',
    summary: 'Delete a store; its name is free at once, and the header purge-within-secs says when its bytes go',
    status: 204,
    async handle({ runtime, name }) {
      await deleteStore(runtime, name);
      const headers = { 'purge-within-secs': String(runtime.cleanupIntervalSecs || 'never') };
      return new Response(null, { status: 204, headers });
    },
  }),
  ...tokenRoutes,
];

function nameToCreate(body: Uint8Array): string {
  const { name, storage_options }: Record<string, unknown> = Object(naming('body', () => parseJson(body)));
  if (typeof name !== 'string') throw invalid('name: required; send {"name":"run-1"}');
  if (storage_options !== undefined && storage_options !== null) {
    throw invalid("storage_options: every store lives in the server's own storage; leave it out");
  }
  return name;
}
