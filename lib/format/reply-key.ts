import { REPLIES } from './keys.ts';

/** `random` is 32 hex digits. The store's name lets an erasure or a purge leave other stores' replies alone. */
export const replyKey = (name: string, random: string): string => `${REPLIES}${name}-${random}`;

/** In format 1 a reply is named by its random part alone, so such a one may be of any store. */
export const mayBeReplyOf = (name: string, key: string): boolean =>
  [replyKey(name, ''), REPLIES].includes(key.slice(0, -32));
