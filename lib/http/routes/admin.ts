import { invalid } from '../../base/errors.ts';
import { CreateRequest, UpdateRequest } from '../../shapes/catalog.ts';
import { StoreInfo } from '../../shapes/store.ts';
import { IssuedToken, TokenRequest } from '../../shapes/tokens.ts';
import { createRun } from '../../store/edit/create.ts';
import { updateStore } from '../../store/edit/update.ts';
import { deleteStore } from '../../store/state/catalog.ts';
import type { Runtime } from '../../store/state/runtime.ts';
import { openStore } from '../../store/state/snapshot.ts';
import { requireStore, scopeOf } from '../caller.ts';
import { routeOn, STORE } from '../route.ts';
import { storeReply } from '../store-reply.ts';

const route = routeOn<Runtime>();

export const adminRoutes = [
  route({
    method: 'POST',
    path: '/rollouts',
    access: 'write',
    summary: 'Create a store',
    body: CreateRequest,
    status: 201,
    reply: StoreInfo,
    async handle({ runtime, caller, body }) {
      requireStore(caller, body.name);
      return storeReply(runtime, await createRun(runtime, body));
    },
  }),
  route({
    method: 'PATCH',
    path: STORE,
    access: 'write',
    summary: "Change a store's config and tags, all or nothing",
    body: UpdateRequest,
    reply: StoreInfo,
    async handle({ runtime, name, body }) {
      const [store] = await openStore(runtime, name);
      return storeReply(runtime, await updateStore(store, body));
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
  route({
    method: 'POST',
    path: '/tokens',
    access: 'admin',
    summary: 'Sign a token for a store or a prefix; withdrawing the admin token revokes it',
    body: TokenRequest,
    status: 201,
    reply: IssuedToken,
    async handle({ runtime, caller, body: { ttl_secs, ...scope } }) {
      if (!caller.sign)
        throw invalid(
          'This server has no admin token to sign with, and asks for none; start it with ROLLOUT_ADMIN_TOKEN',
        );
      const expiresMs = runtime.clock.nowMs() + ttl_secs * 1000;
      const expires_at = new Date(expiresMs).toISOString();
      runtime.report('token_issued', { issued: scopeOf(scope), expiresAt: expires_at });
      return { token: await caller.sign(scope, expiresMs), expires_at };
    },
  }),
];
