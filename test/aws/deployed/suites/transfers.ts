import { randomBytes } from 'node:crypto';
import { expect } from 'vitest';
import { MIB } from '../../../../lib/base/limits.ts';
import { addNaming, bytesOf, signedPayloads, uploadPayloads } from '../../../payloads/requests.ts';
import { record, toNdjson } from '../../../support/records.ts';
import { deployedTest as test } from '../harness/deployed-test.ts';

// A signed URL acts with its signer's role. It points at that function's proxy, so its use is checked as that one's.

export function transfersSuite(): void {
  test('what is too large for a function goes in and out by signed URLs', async ({ aws }) => {
    const store = await aws.api.createStore();
    const [content, payload] = ['x'.repeat(7 * MIB), randomBytes(5 * MIB)];
    const body = toNdjson([record('large', { content, binary_payload: payload.toString('base64') })]);
    const { upload_id, url } = await store.require<{ upload_id: string; url: string }>(201, 'POST', '/uploads');
    expect((await fetch(url, { method: 'PUT', body })).status).toBe(200);
    await store.require(201, 'POST', '/records', {
      query: { upload: upload_id, flush: true },
      headers: { 'content-type': 'application/x-ndjson' },
    });

    expect((await store.get('large'))?.content === content).toBe(true);
    const blob = await fetch(`${store.baseUrl}/records/large/blob`);
    expect(blob.redirected).toBe(true);
    expect(payload.equals(Buffer.from(await blob.arrayBuffer()))).toBe(true);
  });

  test('payloads go in and out side by side', async ({ aws }) => {
    const store = await aws.api.createStore();
    const payload = randomBytes(1000);
    const { uploadId, names } = await uploadPayloads(store, [payload]);
    expect(await addNaming(store, uploadId, [record('a', { binary_payload: names[0] })])).toMatchObject({
      status: 201,
    });
    const [signed] = await signedPayloads(store, { ids: ['a'] });
    expect(await bytesOf(await fetch(signed?.url ?? ''))).toEqual(payload);
  });

  test('a small payload comes back through the gateway, byte for byte', async ({ aws }) => {
    const store = await aws.api.createStore();
    const payload = randomBytes(1000);
    await store.add([record('small', { binary_payload: payload.toString('base64') })], { flush: true });
    const blob = await fetch(`${store.baseUrl}/records/small/blob`);
    expect(blob.redirected).toBe(false);
    expect(Buffer.from(await blob.arrayBuffer())).toEqual(payload);
  });
}
