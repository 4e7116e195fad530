import { checkName, uploadKey } from '../../format/keys.ts';
import { AddRequest } from '../../shapes/record.ts';
import { AddQuery, AddReply, PayloadUploads, PayloadUploadsRequest, Upload } from '../../shapes/store.ts';
import { checksumHeaders } from '../../storage/object-store.ts';
import type { Runtime } from '../../store/state/runtime.ts';
import { openStore } from '../../store/state/snapshot.ts';
import { add, makeVisible } from '../../store/write/add.ts';
import { BATCH_PARSERS, parseBatch } from '../batch.ts';
import { readSent } from '../body.ts';
import { requireRollouts, requireUnexpired } from '../caller.ts';
import { findPayloadUploads, payloadUploadKey } from '../payload-uploads.ts';
import { routeOn, STORE } from '../route.ts';
import { deleteUploadIfErased } from '../transfers.ts';

const route = routeOn<Runtime>();

export const addRoutes = [
  route({
    method: 'POST',
    path: `${STORE}/records`,
    access: 'append',
    summary: 'Add records: durable on return, all or nothing, and not visible until a seal',
    query: AddQuery,
    rawBody: { json: AddRequest, types: Object.keys(BATCH_PARSERS) },
    status: 201,
    reply: AddReply,
    async handle(call) {
      const { runtime, sealer, request, caller, name, query } = call;
      checkName(name);
      const records = await parseBatch(request.headers, await readSent(call, 'split the batch, compress it'));
      // Again, or a body that is held back would land after the token's end, and outrank a grade that was given then.
      requireUnexpired(caller, runtime.clock.nowMs());
      requireRollouts(caller, records);
      const uploads = query.payloads
        ? await findPayloadUploads(runtime.objects, name, query.payloads, records)
        : undefined;
      const durable = await add(runtime, name, records, query.attempt, uploads?.copies);
      // Or every payload would be stored twice for a day, and one of an erased rollout would stay.
      if (uploads) await runtime.objects.delete(uploads.keys);
      if (query.upload !== undefined)
        await deleteUploadIfErased({ ...runtime, storeId: durable.storeId }, query.upload, records);
      const { token, visible, version, attempt } = query.flush ? await makeVisible(runtime, sealer, durable) : durable;
      return { write_token: token, visible, ids: records.map(({ id }) => id), count: records.length, version, attempt };
    },
  }),
  route({
    method: 'POST',
    path: `${STORE}/uploads`,
    access: 'append',
    summary: 'Get a URL to which to PUT a body of over 4 MiB',
    status: 201,
    reply: Upload,
    async handle({ runtime, name, signUrl }) {
      await openStore(runtime, name);
      const uploadId = runtime.randomId() + runtime.randomId();
      return { upload_id: uploadId, url: await signUrl({ method: 'PUT', key: uploadKey(name, uploadId) }) };
    },
  }),
  route({
    method: 'POST',
    path: `${STORE}/uploads/payloads`,
    access: 'append',
    summary: 'Get URLs to which to PUT the payloads of one add, side by side',
    body: PayloadUploadsRequest,
    status: 201,
    reply: PayloadUploads,
    async handle({ runtime, name, body, signUrl }) {
      await openStore(runtime, name);
      const uploadId = runtime.randomId() + runtime.randomId();
      const payloads = body.sha256.map(async (sha256) => ({
        url: await signUrl({ method: 'PUT', key: payloadUploadKey(name, uploadId, sha256), sha256 }),
        headers: checksumHeaders(sha256),
      }));
      return { upload_id: uploadId, payloads: await Promise.all(payloads) };
    },
  }),
];
