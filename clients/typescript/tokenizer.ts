import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import type { TokenizerInfo, TokenizerSet } from '../../lib/shapes/tokenizer.ts';
import type { Remote } from './remote.ts';

export async function setTokenizer(remote: Remote, file: string | Uint8Array): Promise<TokenizerSet> {
  const isPacked = file[0] === 0x1f && file[1] === 0x8b;
  return remote.postAnySize('/tokenizer', isPacked ? Buffer.from(file) : await promisify(gzip)(file));
}

export async function describeTokenizer(remote: Remote): Promise<TokenizerInfo | null> {
  return (await remote.get<{ tokenizer: TokenizerInfo | null }>('/tokenizer')).tokenizer;
}

export async function getTokenizer(remote: Remote): Promise<string | undefined> {
  if (!(await describeTokenizer(remote))) return undefined;
  return (await promisify(gunzip)(await remote.bytes({ path: '/tokenizer/file' }))).toString();
}
