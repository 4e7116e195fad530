import * as z from 'zod/mini';
import { MIB } from '../base/limits.ts';
import { described } from './described.ts';

/** Of the JSON. Those of today's models have 2 to 35 MB. */
export const MAX_TOKENIZER_BYTES = 64 * MIB;

export const TokenizerInfo = z.object({
  bytes: described(z.int(), 'Its size as stored, which is gzipped.'),
  updated_at: described(z.int(), 'When it was set, in Unix ms.'),
});
export const TokenizerReply = z.object({ tokenizer: z.nullable(TokenizerInfo) });
export type TokenizerInfo = z.infer<typeof TokenizerInfo>;

export const TokenizerSet = z.object({ vocab_size: described(z.int(), 'Its tokens, the added ones included.') });
export type TokenizerSet = z.infer<typeof TokenizerSet>;
