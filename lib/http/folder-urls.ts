import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import { Hono } from 'hono';
import { RolloutStoreError } from '../base/errors.ts';
import { LIMITS } from '../base/limits.ts';
import type { Runtime } from '../store/state/runtime.ts';
import { readBody } from './body.ts';
import { errorReply } from './replies.ts';
import { URL_LIFETIME_SECS, type UrlSigner } from './transfers.ts';

interface Grant {
  readonly method: string;
  readonly key: string;
  readonly contentType?: string;
  readonly expiresMs: number;
}

/** What presigned URLs are on S3, for a folder: `app` serves the URLs that `sign` makes, for as long as this process runs. */
export function folderUrls({ objects, clock, report }: Runtime): { sign: UrlSigner; app: Hono } {
  const secret = randomBytes(32);
  const signatureOf = (grant: string): string => createHmac('sha256', secret).update(grant).digest('hex');

  const sign: UrlSigner = async ({ origin, ...request }) => {
    const grant: Grant = { ...request, expiresMs: clock.nowMs() + URL_LIFETIME_SECS * 1000 };
    const encoded = Buffer.from(JSON.stringify(grant)).toString('base64url');
    return `${origin}/transfers/${encoded}/${signatureOf(encoded)}`;
  };

  const app = new Hono().on(['GET', 'PUT'], '/transfers/:grant/:signature{[0-9a-f]{64}}', async ({ req }) => {
    const { grant: encoded, signature } = req.param();
    const isSigned = timingSafeEqual(Buffer.from(signature), Buffer.from(signatureOf(encoded)));
    const grant: Grant | undefined = isSigned ? JSON.parse(Buffer.from(encoded, 'base64url').toString()) : undefined;
    if (grant?.method !== req.method || grant.expiresMs < clock.nowMs()) {
      throw new RolloutStoreError('FORBIDDEN', 'This URL has expired, or is not for this request; ask for a new one');
    }
    if (req.method === 'PUT') {
      await objects.put(grant.key, await readBody(req.raw, LIMITS.decodedBytes));
      return new Response(null);
    }
    const body = await objects.get(grant.key);
    if (!body) throw new RolloutStoreError('NOT_FOUND', 'What this URL named is gone; make the request again');
    return new Response(body, {
      headers: { 'content-type': grant.contentType ?? '', 'x-content-type-options': 'nosniff' },
    });
  });
  app.onError((error) => {
    const reply = errorReply(error);
    if (reply.status >= 500) report('request_failed', { error });
    return reply;
  });
  return { sign, app };
}
