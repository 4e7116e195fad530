import { quote, RolloutStoreError } from '../../base/errors.ts';
import { tokenizerKey } from '../../format/keys.ts';
import { UploadQuery } from '../../shapes/store.ts';
import { TokenizerReply, TokenizerSet } from '../../shapes/tokenizer.ts';
import { checkTokenizer, describeTokenizer, setTokenizer } from '../../store/files/tokenizer.ts';
import type { Runtime } from '../../store/state/runtime.ts';
import { openStore } from '../../store/state/snapshot.ts';
import { readSent } from '../body.ts';
import { JSON_TYPE, Payload, seeOther } from '../replies.ts';
import { routeOn, STORE } from '../route.ts';

const route = routeOn<Runtime>();
const GZIP_TYPE = 'application/gzip';

export const setTokenizerRoute = route({
  method: 'POST',
  path: `${STORE}/tokenizer`,
  access: 'write',
  summary: 'Give the store a Hugging Face tokenizer.json, gzipped or not, in place of any that it had',
  query: UploadQuery,
  rawBody: { types: [JSON_TYPE, GZIP_TYPE] },
  reply: TokenizerSet,
  async handle(call) {
    const [store] = await openStore(call.runtime, call.name);
    return setTokenizer(store, await readSent(call, 'gzip it'));
  },
});

export const readTokenizerRoutes = [
  route({
    method: 'GET',
    path: `${STORE}/tokenizer`,
    access: 'read',
    summary: 'Ask whether the store has a tokenizer, and since when',
    reply: TokenizerReply,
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
    replyType: GZIP_TYPE,
    async handle({ runtime, name, wireBytes, signUrl }) {
      const [store] = await openStore(runtime, name);
      const [key, found] = [tokenizerKey(store.storeId), await checkTokenizer(store)];
      if (!found)
        throw new RolloutStoreError('NOT_FOUND', `The store ${quote(name)} has no tokenizer; POST one to …/tokenizer`);
      if (found.damage)
        throw new RolloutStoreError('INTERNAL', `${runtime.objects.uri(key)} is damaged: ${found.damage}`);
      if (found.file.length <= wireBytes) return new Payload(found.file, GZIP_TYPE);
      return seeOther(await signUrl({ method: 'GET', key, contentType: GZIP_TYPE }));
    },
  }),
];
