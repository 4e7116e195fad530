import { hash } from 'node:crypto';
import type { Reply, StoreApi } from '../support/api.ts';

export const MIB = 1024 * 1024;
const BOUNDARY = '5c1e0a7d9b3f4e21-86d2c4f0a1b37e59';
export const MULTIPART_TYPE = `multipart/form-data; boundary=${BOUNDARY}`;

export type Part = [name: string, bytes: string | Uint8Array];
type Bytes = string | Uint8Array<ArrayBuffer>;

export const metadataPart = (records: unknown[]): Part => ['metadata', JSON.stringify({ records })];

/** As lance-context's client writes it, and `FormData` cannot: no filename, and a media type on payloads alone. */
export function multipart(parts: readonly Part[]): Buffer<ArrayBuffer> {
  const pieces = parts.flatMap(([name, bytes]) => {
    const type = name === 'metadata' ? '' : '\r\nContent-Type: application/octet-stream';
    return [`--${BOUNDARY}\r\nContent-Disposition: form-data; name="${name}"${type}\r\n\r\n`, bytes, '\r\n'];
  });
  return Buffer.concat([...pieces, `--${BOUNDARY}--\r\n`].map((piece) => Buffer.from(piece)));
}

/** An add with `flush=true`. */
export function post(store: StoreApi, type: string, body?: Bytes, query = {}): Promise<Reply> {
  return store.send('POST', '/records', { body, headers: { 'content-type': type }, query: { flush: true, ...query } });
}

export const newUpload = (store: StoreApi, headers = {}): Promise<{ upload_id: string; url: string }> =>
  store.require(201, 'POST', '/uploads', { headers });

/** Answers the upload's id. */
export async function upload(store: StoreApi, body: Bytes): Promise<string> {
  const { upload_id, url } = await newUpload(store);
  const { status } = await fetch(url, { method: 'PUT', body });
  if (status !== 200) throw new Error(`The PUT answered ${status}`);
  return upload_id;
}

export interface PayloadUploads {
  upload_id: string;
  payloads: { url: string; headers: Record<string, string> }[];
}

export const newPayloadUploads = (store: StoreApi, payloads: readonly Uint8Array[]): Promise<PayloadUploads> =>
  store.require(201, 'POST', '/uploads/payloads', { json: { sha256: payloads.map(sha256) } });

/** The `binary_payload` that names an uploaded payload, as JSON has it. */
export const nameOfPayload = (uploadId: string, payload: Uint8Array): string => btoa(`${uploadId}:${sha256(payload)}`);

export async function uploadPayloads(store: StoreApi, bodies: readonly Buffer<ArrayBuffer>[]) {
  const { upload_id, payloads } = await newPayloadUploads(store, bodies);
  for (const [nth, { url, headers }] of payloads.entries()) {
    const { status } = await fetch(url, { method: 'PUT', headers, body: bodies[nth] });
    if (status !== 200) throw new Error(`The PUT answered ${status}`);
  }
  return { uploadId: upload_id, names: bodies.map((body) => nameOfPayload(upload_id, body)) };
}

export const addNaming = (store: StoreApi, uploadId: string, records: readonly object[]): Promise<Reply> =>
  post(store, 'application/json', JSON.stringify({ records }), { payloads: uploadId });

type SignedPayload = Record<'id' | 'url' | 'checksum', string>;

export const signedPayloads = async (store: StoreApi, json: object): Promise<SignedPayload[]> =>
  (await store.require<{ payloads: SignedPayload[] }>(200, 'POST', '/query/payloads', { json })).payloads;

export const bytesOf = async (reply: Response): Promise<Buffer> => Buffer.from(await reply.arrayBuffer());
export const sha256 = (bytes: Uint8Array): string => hash('sha256', bytes);

export async function blobOf(store: StoreApi, id: string): Promise<Buffer> {
  const reply = await fetch(`${store.baseUrl}/records/${encodeURIComponent(id)}/blob`);
  const type = reply.headers.get('content-type');
  if (reply.status === 200 && type === 'application/octet-stream') return bytesOf(reply);
  throw new Error(`The blob of ${id} answered ${reply.status}, as ${type}`);
}
