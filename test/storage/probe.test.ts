import { hash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { describeS3, openObjects, storedKeys } from '../support/backends.ts';
import { serve } from '../support/serve.ts';
import { useProfile } from './use-profile.ts';

/** The little of S3 that the probe uses, with one header ignored. Like older servers, it knows only Content-MD5. */
async function carelessServer(ignored: string, { deletes = true } = {}): Promise<string> {
  const objects = new Map<string, Buffer>();
  const server = createServer(async (incoming, reply) => {
    const key = (incoming.url as string).split('?')[0] as string;
    const body = Buffer.concat(await incoming.toArray());
    const headers = { ...incoming.headers, [ignored]: undefined };
    const etag = () => `"${objects.get(key)?.toString('hex')}"`;
    const refuse = (status: number, code: string) => reply.writeHead(status).end(`<Error><Code>${code}</Code></Error>`);
    if (incoming.method === 'POST') {
      if (headers['content-md5'] !== hash('md5', body, 'base64')) return refuse(400, 'MissingContentMD5');
      if (Object.keys(headers).some((name) => name.includes('checksum'))) return refuse(501, 'NotImplemented');
      return deletes ? reply.end('<DeleteResult/>') : refuse(403, 'AccessDenied');
    }
    if (incoming.method === 'PUT') {
      const isRefused = headers['if-none-match']
        ? objects.has(key)
        : headers['if-match'] && headers['if-match'] !== etag();
      if (isRefused) return reply.writeHead(412).end();
      objects.set(key, body);
    }
    return reply.writeHead(200, { etag: etag() }).end(incoming.method === 'GET' ? objects.get(key) : '');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

const envOf = (AWS_ENDPOINT_URL: string) => ({
  ROLLOUT_STORAGE_URI: 's3://rollouts',
  AWS_ENDPOINT_URL,
  AWS_ACCESS_KEY_ID: 'dummy',
  AWS_SECRET_ACCESS_KEY: 'dummy',
});

test.each(['If-Match', 'If-None-Match'])('start-up refuses a server that ignores %s', async (header) => {
  await expect(serve(envOf(await carelessServer(header.toLowerCase())))).rejects.toThrow(`ignores ${header},`);
});

test('start-up checks the server that only the profile names', async () => {
  useProfile({ endpoint_url: await carelessServer('if-match') });
  await expect(serve(envOf(''))).rejects.toThrow('ignores If-Match,');
});

test('a delete carries Content-MD5, and no newer checksum', async () => {
  const objects = openObjects(envOf(await carelessServer('')));
  await expect(objects.delete(['one', 'é&<two>'])).resolves.toBeUndefined();
});

test('start-up refuses a server on which deletes fail', async () => {
  const env = envOf(await carelessServer('', { deletes: false }));
  await expect(serve(env)).rejects.toThrow(/does not let this client delete.*AccessDenied/);
});

describeS3('the start-up probe', (backend) => {
  test('passes MinIO and leaves nothing behind', async () => {
    const env = backend.newEnv();
    await serve(env);
    expect(await storedKeys(env)).toEqual([]);
  });
});
