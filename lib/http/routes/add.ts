import * as z from 'zod/mini';
import { invalid } from '../../base/errors.ts';
import { checkName, uploadKey } from '../../format/keys.ts';
import { described } from '../../shapes/described.ts';
import { AddResult } from '../../shapes/store.ts';
import type { Runtime } from '../../store/state/runtime.ts';
import { openStore } from '../../store/state/snapshot.ts';
import { add, makeVisible } from '../../store/write/add.ts';
import { BATCH_PARSERS, parseBatch, readBody } from '../body.ts';
import { requireUnexpired } from '../caller.ts';
import { flag, text, wholeNumber } from '../parameters.ts';
import { reference } from '../record-schemas.ts';
import { JSON_TYPE } from '../replies.ts';
import { requireRollouts } from '../rollout-scope.ts';
import { routeOn, STORE } from '../route.ts';
import { deleteUploadIfErased, readUpload } from '../transfers.ts';

const route = routeOn<Runtime>();

export const addRoutes = [
  route({
    method: 'POST',
    path: `${STORE}/records`,
    access: 'append',
    summary: 'Add records: durable on return, all or nothing, and not visible until a seal',
    query: {
      flush: flag('Make the records visible to every reader before the reply.'),
      attempt: wholeNumber('The attempt that the writer holds. If a rewind has ended it, an add with a turn is a 409.'),
      upload: text("Take the body from this upload. Send the upload's Content-Type, and no body."),
    },
    body: {
      json: z.object({ records: z.array(reference('RecordInput')) }),
      otherTypes: Object.keys(BATCH_PARSERS).filter((type) => type !== JSON_TYPE),
    },
    status: 201,
    reply: {
      json: z.extend(AddResult, { version: described(z.int(), 'Includes this write only when `visible` is true.') }),
    },
    async handle({ runtime, sealer, request, caller, name, query }) {
      checkName(name);
      const sent = await readBody(request);
      if (query.upload !== undefined && sent.length > 0)
        throw invalid('body: must be empty when upload is given; send one or the other');
      const body = query.upload === undefined ? sent : await readUpload(runtime, name, query.upload);
      const records = await parseBatch(request.headers, body);
      // Again, or a body that is held back would land after the token's end, and outrank a grade that was given then.
      requireUnexpired(caller, runtime.clock.nowMs());
      requireRollouts(caller, records);
      const durable = await add(runtime, name, records, query.attempt);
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
    reply: {
      json: z.object({
        upload_id: z.string(),
        url: described(z.string(), 'Takes a PUT with no token, for 15 minutes.'),
      }),
    },
    async handle({ runtime, name, signUrl }) {
      await openStore(runtime, name);
      const uploadId = runtime.randomId() + runtime.randomId();
      return { upload_id: uploadId, url: await signUrl({ method: 'PUT', key: uploadKey(name, uploadId) }) };
    },
  }),
];
