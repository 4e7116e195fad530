import { invalid } from '../../base/errors.ts';
import { naming } from '../../record/bad-value.ts';
import { parseJson } from '../../record/json/values.ts';
import { IssuedToken, TokenRequest } from '../../shapes/tokens.ts';
import type { Runtime } from '../../store/state/runtime.ts';
import { readBody } from '../body.ts';
import { scopeOf } from '../caller.ts';
import { routeOn } from '../route.ts';

const route = routeOn<Runtime>();

export const tokenRoutes = [
  route({
    method: 'POST',
    path: '/tokens',
    access: 'admin',
    summary: 'Sign a token for a store or a prefix; withdrawing the admin token revokes it',
    body: { json: TokenRequest },
    status: 201,
    reply: { json: IssuedToken },
    async handle({ runtime, request, caller }): Promise<IssuedToken> {
      if (!caller.sign) {
        throw invalid(
          'This server has no admin token to sign with, and asks for none; start it with ROLLOUT_ADMIN_TOKEN',
        );
      }
      const { ttl_secs, ...scope } = parseRequest(await readBody(request));
      const expiresMs = runtime.clock.nowMs() + ttl_secs * 1000;
      const expires_at = new Date(expiresMs).toISOString();
      runtime.report('token_issued', { issued: scopeOf(scope), expiresAt: expires_at });
      return { token: caller.sign({ ...scope, expiresMs }), expires_at };
    },
  }),
];

function parseRequest(body: Uint8Array): TokenRequest {
  const { data, error } = TokenRequest.safeParse(naming('body', () => parseJson(body)));
  if (data?.rollouts !== undefined && data.access !== 'append')
    throw invalid('rollouts: give it only with the access "append", since the others read every rollout');
  if (data) return data;
  throw invalid(error.issues.map(({ path, message }) => `${String(path[0] ?? 'body')}: ${message}`).join('; '));
}
