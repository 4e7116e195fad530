import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { Decompress } from 'fzstd';
import { encodingOf } from '../../../lib/record/json/encoding.ts';

// From a file's bytes to plain UTF-8. What a file is follows from its first bytes, never from its name.

export type Chunks = AsyncIterable<Buffer>;

export interface Peeked {
  /** The first bytes, as Latin-1. `chunks` still holds them. */
  readonly head: string;
  readonly chunks: Chunks;
}

const UNREADABLE = {
  BZh: 'packed with bzip2; unpack it first, or use gzip or zstd',
  '\xfd7zXZ': 'packed with xz; unpack it first, or use gzip or zstd',
  '\xff\xfe\0\0': 'UTF-32; save it as UTF-8',
  '\0\0\xfe\xff': 'UTF-32; save it as UTF-8',
};
/** A frame, or the skippable one with which pzstd starts. */
const ZSTD = ['\x28\xb5\x2f\xfd', '\x50\x2a\x4d\x18'];
/** Four bytes of zstd can stand for 128 KiB, so this many come to 128 MiB at most. */
const ZSTD_SLICE_BYTES = 4096;

export async function peek(source: Chunks, length: number): Promise<Peeked> {
  const iterator = source[Symbol.asyncIterator]();
  const taken: Buffer[] = [];
  for (let bytes = 0; bytes < length; ) {
    const next = await iterator.next();
    if (next.done) break;
    taken.push(next.value);
    bytes += next.value.length;
  }
  const first = Buffer.concat(taken);
  async function* all(): AsyncGenerator<Buffer> {
    yield first;
    yield* { [Symbol.asyncIterator]: () => iterator };
  }
  return { head: first.toString('latin1', 0, length), chunks: all() };
}

export async function unpack(source: Chunks): Promise<Peeked & { readonly wasPacked: boolean }> {
  const given = await peek(source, 8);
  let plain: Chunks | undefined;
  // An error reaches the reader through the last stream, so the callback has nothing to do.
  if (given.head.startsWith('\x1f\x8b'))
    plain = pipeline(given.chunks, createGunzip({ chunkSize: 64 * 1024 }), () => {});
  else if (ZSTD.some((magic) => given.head.startsWith(magic))) plain = fromZstd(given.chunks);
  const content = plain ? await peek(plain, 8) : given;
  for (const [magic, problem] of Object.entries(UNREADABLE))
    if (content.head.startsWith(magic)) throw new Error(problem);
  return { ...content, wasPacked: plain !== undefined };
}

export async function* fromZstd(chunks: Chunks): AsyncGenerator<Buffer> {
  const blocks: Buffer[] = [];
  const decoder = new Decompress((block) => blocks.push(Buffer.from(block)));
  for await (const chunk of chunks) {
    for (let at = 0; at < chunk.length; at += ZSTD_SLICE_BYTES) {
      decoder.push(chunk.subarray(at, at + ZSTD_SLICE_BYTES));
      yield* blocks.splice(0);
    }
  }
  decoder.push(new Uint8Array(), true);
  yield* blocks;
}

/**
 * Turns the pieces of a file that starts with `head` into UTF-8. What is UTF-8 already is left as it is, so that a bad
 * byte costs only its row.
 */
export function utf8Of(head: Buffer): (piece: Buffer, isLast?: boolean) => Buffer {
  const decoder = new TextDecoder(encodingOf(head), { fatal: true });
  if (decoder.encoding === 'utf-8') return (piece) => piece;
  return (piece, isLast) => Buffer.from(decoder.decode(piece, { stream: !isLast }));
}

export async function* asUtf8({ head, chunks }: Peeked): AsyncGenerator<Buffer> {
  const convert = utf8Of(Buffer.from(head, 'latin1'));
  for await (const chunk of chunks) yield convert(chunk);
  yield convert(Buffer.of(), true);
}
