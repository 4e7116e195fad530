// A store's tokenizer is one object, outside the manifest. It is no record, so versions, rewinds and erasures pass it by.

import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import { hasCode, invalid, messageOf, RolloutStoreError } from '../../base/errors.ts';
import { MIB } from '../../base/limits.ts';
import { tokenizerKey } from '../../format/keys.ts';
import { outlineOf } from '../../record/json/outline.ts';
import { MAX_TOKENIZER_BYTES, type TokenizerInfo, type TokenizerSet } from '../../shapes/tokenizer.ts';
import type { Store } from '../state/runtime.ts';
import { readSnapshot } from '../state/snapshot.ts';

const CURE = 'send a Hugging Face tokenizer.json, as tokenizer.save_pretrained() writes it';
/** A token is one value and a merge three, so 262,144 tokens with twice as many merges come to under half of this. */
const MAX_VALUES = 4_000_000;

/** Takes a `tokenizer.json`, gzipped or not, in place of any that the store had. */
export async function setTokenizer(store: Store, file: Uint8Array): Promise<TokenizerSet> {
  const json = file[0] === 0x1f && file[1] === 0x8b ? await unpack(file) : file;
  if (json.length > MAX_TOKENIZER_BYTES) throw tooLarge();
  if (outlineOf(json, 0, MAX_VALUES).values > MAX_VALUES)
    throw new RolloutStoreError('TOO_LARGE', `tokenizer: holds more than ${MAX_VALUES} values; ${CURE}`);
  const vocab_size = countTokens(json);
  // Packed anew, since browsers refuse some gzip that zlib takes.
  await store.objects.put(tokenizerKey(store.storeId), await promisify(gzip)(json));
  // Throws if the store was deleted meanwhile. The purge's last pass then takes the file.
  await readSnapshot(store);
  return { vocab_size };
}

export async function describeTokenizer({ objects, storeId }: Store): Promise<TokenizerInfo | null> {
  const found = await objects.head(tokenizerKey(storeId));
  return found ? { bytes: found.bytes, updated_at: Math.floor(found.modifiedMs) } : null;
}

/** The file as stored, if there is one. It is damaged if it fails gzip's own checksum. */
export async function checkTokenizer(store: Store): Promise<{ file: Uint8Array; damage?: string } | undefined> {
  const file = await store.objects.get(tokenizerKey(store.storeId));
  const damage = 'the tokenizer cannot be read; set it again with "rollout-store tokenizer"';
  return (
    file &&
    unpack(file).then(
      () => ({ file }),
      () => ({ file, damage }),
    )
  );
}

const tooLarge = (): RolloutStoreError =>
  new RolloutStoreError('TOO_LARGE', `tokenizer: over ${MAX_TOKENIZER_BYTES / MIB} MiB as JSON; ${CURE}`);

async function unpack(file: Uint8Array): Promise<Uint8Array> {
  try {
    return await promisify(gunzip)(file, { maxOutputLength: MAX_TOKENIZER_BYTES, chunkSize: MIB });
  } catch (error) {
    if (hasCode(error, 'ERR_BUFFER_TOO_LARGE')) throw tooLarge();
    throw invalid(`tokenizer: not valid gzip (${messageOf(error)}); compress it again`);
  }
}

function countTokens(json: Uint8Array): number {
  const { model, added_tokens } = parse(json);
  const vocab: unknown = Object(model).vocab;
  // A Unigram model lists its tokens by id, and the others map each to its id.
  const ids: unknown[] = Array.isArray(vocab)
    ? [...vocab.keys()]
    : typeof vocab === 'object'
      ? Object.values(vocab ?? {})
      : [];
  if (ids.length === 0 || !ids.every(Number.isInteger))
    throw invalid(`tokenizer: it has no model.vocab of token ids; ${CURE}`);
  const added = Array.isArray(added_tokens) ? added_tokens.map((token) => Object(token).id) : [];
  return new Set(ids.concat(added)).size;
}

function parse(json: Uint8Array): Record<string, unknown> {
  try {
    return Object(JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(json)));
  } catch {
    throw invalid(`tokenizer: not JSON; ${CURE}`);
  }
}
