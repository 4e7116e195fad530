import * as z from 'zod/mini';
import { invalid, quote, RolloutStoreError } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { tokenizerKey } from '../../format/keys.ts';
import { TokenizerInfo, TokenizerSet } from '../../shapes/tokenizer.ts';
import { checkTokenizer, describeTokenizer, setTokenizer } from '../../store/files/tokenizer.ts';
import type { Runtime } from '../../store/state/runtime.ts';
import { openStore } from '../../store/state/snapshot.ts';
import { readBody } from '../body.ts';
import { text } from '../parameters.ts';
import { JSON_TYPE, Payload, seeOther } from '../replies.ts';
import { routeOn, STORE } from '../route.ts';
import { readUpload } from '../transfers.ts';

const route = routeOn<Runtime>();
const GZIP_TYPE = 'application/gzip';

export const setTokenizerRoute = route({
  method: 'POST',
  path: `${STORE}/tokenizer`,
  access: 'write',
  summary: 'Give the store a Hugging Face tokenizer.json, gzipped or not, in place of any that it had',
  query: { upload: text('Take the file from this upload, and send no body.') },
  body: { otherTypes: [JSON_TYPE, GZIP_TYPE] },
  reply: { json: TokenizerSet },
  async handle({ runtime, request, name, query }) {
    const sent = await readBody(request, LIMITS.wireBytes, 'gzip it, or send it through POST …/uploads');
    if (query.upload !== undefined && sent.length > 0)
      throw invalid('body: must be empty when upload is given; send one or the other');
    const [store] = await openStore(runtime, name);
    return setTokenizer(store, query.upload === undefined ? sent : await readUpload(runtime, name, query.upload));
  },
});

export const readTokenizerRoutes = [
  route({
    method: 'GET',
    path: `${STORE}/tokenizer`,
    access: 'read',
    summary: 'Ask whether the store has a tokenizer, and since when',
    reply: { json: z.object({ tokenizer: z.nullable(TokenizerInfo) }) },
    async handle({ runtime, name }) {
      const [store] = await openStore(runtime, name);
      return { tokenizer: await describeTokenizer(store) };
    },
  }),
  route({
    method: 'GET',
    path: `${STORE}/tokenizer/file`,
    access: 'read',
    summary: "Get the store's tokenizer.json, gzipped",
    reply: { otherTypes: [GZIP_TYPE] },
    async handle({ runtime, name, signUrl }) {
      const [store] = await openStore(runtime, name);
      const [key, found] = [tokenizerKey(store.storeId), await checkTokenizer(store)];
      if (!found)
        throw new RolloutStoreError('NOT_FOUND', `The store ${quote(name)} has no tokenizer; POST one to …/tokenizer`);
      if (found.damage)
        throw new RolloutStoreError('INTERNAL', `${runtime.objects.uri(key)} is damaged: ${found.damage}`);
      if (found.file.length <= LIMITS.wireBytes) return new Payload(found.file, GZIP_TYPE);
      return seeOther(await signUrl({ method: 'GET', key, contentType: GZIP_TYPE }));
    },
  }),
];
