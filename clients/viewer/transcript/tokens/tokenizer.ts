import { Tokenizer } from '@huggingface/tokenizers';
import type { TokenizerInfo } from '../../../../lib/shapes/tokenizer.ts';
import { StoreReader } from '../../store-reader.ts';

/** One is tens of megabytes, so only the last is kept. */
let last: { key: string; tokenizer: Promise<Tokenizer> } | undefined;

/** The store's tokenizer, or null. Its file is fetched again only if it was replaced. */
export async function readTokenizer(reader: StoreReader): Promise<Tokenizer | null> {
  const { tokenizer: info } = await reader.get<{ tokenizer: TokenizerInfo | null }>('/tokenizer');
  if (!info) return null;
  const key = JSON.stringify([reader.name, info]);
  if (last?.key !== key) last = { key, tokenizer: download(reader.name) };
  return last.tokenizer.catch((error) => {
    last = undefined;
    throw error;
  });
}

async function download(store: string): Promise<Tokenizer> {
  const packed = await (await new StoreReader(store).request('/tokenizer/file')).blob();
  try {
    const file = await new Response(packed.stream().pipeThrough(new DecompressionStream('gzip'))).json();
    const { model, decoder = null, added_tokens = [] } = file;
    // Only what decodes is built: that is quicker, and a part that the library lacks for encoding does no harm.
    const unused = { normalizer: null, pre_tokenizer: null, post_processor: null };
    const parts = { ...unused, model: { ...model, merges: [] }, decoder, added_tokens };
    return new Tokenizer(parts, { clean_up_tokenization_spaces: false });
  } catch (error) {
    throw new Error(`The store's tokenizer cannot be used (${(error as Error).message}). Set another.`);
  }
}
