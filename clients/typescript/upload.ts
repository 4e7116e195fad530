import { messageOf } from '../../lib/base/errors.ts';
import type { Transport } from './transport.ts';

/** Posts a compressed body to one of a store's routes. One that is too large for a request goes to the bucket first. */
export async function postAnySize<Reply>(
  transport: Transport,
  storePath: string,
  route: string,
  body: Uint8Array,
  query: object = {},
): Promise<Reply> {
  const call = {
    method: 'POST',
    path: `${storePath}/${route}`,
    headers: { 'content-type': 'application/gzip' },
  } as const;
  if (body.length <= transport.wireBytes) return transport.json({ ...call, query, body });
  const byUpload = async (): Promise<Reply> => {
    const { upload_id, url } = await transport.post<{ upload_id: string; url: string }>(`${storePath}/uploads`);
    await transport.upload(url, body);
    return transport.json({ ...call, query: { upload: upload_id, ...query } });
  };
  return byUpload().catch((error) => {
    // The service deletes an upload that has a record of an erased rollout, so a retry may find it gone.
    if (!messageOf(error).startsWith('upload: nothing is stored')) throw error;
    return byUpload();
  });
}
