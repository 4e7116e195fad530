import { randomBytes } from 'node:crypto';
import { Hono } from 'hono';
import * as jwt from 'hono/jwt';
import { invalid, RolloutStoreError } from '../base/errors.ts';
import { LIMITS } from '../base/limits.ts';
import { sha256 } from '../record/complete.ts';
import type { Runtime } from '../store/state/runtime.ts';
import { readBody } from './body.ts';
import { errorReply } from './replies.ts';
import { URL_LIFETIME_SECS, type UrlRequest, type UrlSigner } from './transfers.ts';

type Grant = Omit<UrlRequest, 'origin'> & { readonly expiresMs: number };

/** What presigned URLs are on S3, for a folder: `app` serves the URLs that `sign` makes, for as long as this process runs. */
export function folderUrls({ objects, clock, report }: Runtime): { sign: UrlSigner; app: Hono } {
  const secret = randomBytes(32).toString('hex');

  const sign: UrlSigner = async ({ origin, ...request }) => {
    const grant: Grant = { ...request, expiresMs: clock.nowMs() + URL_LIFETIME_SECS * 1000 };
    return `${origin}/transfers/${await jwt.sign(grant, secret)}`;
  };

  const app = new Hono().on(['GET', 'PUT'], '/transfers/:grant', async ({ req }) => {
    const grant = (await jwt.verify(req.param('grant'), secret, 'HS256').catch(() => undefined)) as Grant | undefined;
    if (grant?.method !== req.method || grant.expiresMs < clock.nowMs()) {
      throw new RolloutStoreError('FORBIDDEN', 'This URL has expired, or is not for this request; ask for a new one');
    }
    if (req.method === 'PUT') {
      const body = await readBody(req.raw, LIMITS.decodedBytes, 'split the batch');
      if (grant.sha256 !== undefined && sha256(body) !== grant.sha256)
        throw invalid(`body: its SHA-256 is not ${grant.sha256}, which this URL is for; send it again`);
      await objects.put(grant.key, body);
      return new Response(null);
    }
    const body = await objects.get(grant.key);
    if (!body) throw new RolloutStoreError('NOT_FOUND', 'What this URL named is gone; make the request again');
    return new Response(body, {
      headers: { 'content-type': grant.contentType ?? '', 'x-content-type-options': 'nosniff' },
    });
  });
  app.onError((error) => errorReply(error, report));
  return { sign, app };
}
