import { Hono } from 'hono';
import { messageOf } from '../base/errors.ts';
import { originOf, type UrlSigner } from './transfers.ts';

const MEDIA_TYPES = {
  '/': 'text/html; charset=utf-8',
  '/viewer.js': 'text/javascript; charset=utf-8',
  '/viewer.css': 'text/css; charset=utf-8',
  '/icon.svg': 'image/svg+xml',
};

export type ViewerFiles = Readonly<Record<keyof typeof MEDIA_TYPES, string>>;
export const VIEWER_PATHS = Object.keys(MEDIA_TYPES) as (keyof ViewerFiles)[];

/** Records are untrusted text, so the page runs only its own script, and can reach only the API and the storage. */
const policy = (storageOrigins: readonly string[]): string =>
  [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self' blob:",
    ["connect-src 'self'", ...storageOrigins].join(' '),
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ].join('; ');

/** Serves the viewer's files. They hold no data, so they need no token. */
export function viewerApp(files: () => ViewerFiles, signer: UrlSigner): Hono {
  const app = new Hono();
  for (const path of VIEWER_PATHS) {
    app.get(path, async ({ req }) => {
      const origin = originOf(req.raw);
      // Only the signer knows the host to which large replies are redirected.
      const storage = new URL(await signer({ method: 'GET', key: 'transfers/origin', origin })).origin;
      const headers = {
        'content-type': MEDIA_TYPES[path],
        'content-security-policy': policy(storage === origin ? [] : [storage]),
        'cache-control': 'no-cache',
        'referrer-policy': 'no-referrer',
        'x-content-type-options': 'nosniff',
      };
      try {
        return new Response(files()[path], { headers });
      } catch (error) {
        return new Response(messageOf(error), { status: 500 });
      }
    });
  }
  return app;
}
