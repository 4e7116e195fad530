import { gzipSync } from 'node:zlib';
import { vi } from 'vitest';
import { LIMITS } from '../../lib/base/limits.ts';
import type { Environment } from '../../lib/base/settings.ts';

// A process that outgrows its heap dies, and one that freezes runs into the test's timeout. Either fails the test.

export const heapOf = (mib: number): Environment => ({ NODE_OPTIONS: `--max-old-space-size=${mib}` });

/** Gzip of `before`, `millions` million times `item`, and `after`. Members that follow each other are one file. */
export function repeated(before: string, item: string, millions: number, after: string): Buffer<ArrayBuffer> {
  const tenth = gzipSync(item.repeat(100_000));
  return Buffer.concat([gzipSync(before), ...Array(Math.round(millions * 10)).fill(tenth), gzipSync(after)]);
}

/** Runs `action` as if the limit were another. */
export async function withLimit(name: keyof typeof LIMITS, value: number, action: () => unknown): Promise<void> {
  const spy = vi.spyOn(LIMITS, name, 'get').mockReturnValue(value as never);
  try {
    await action();
  } finally {
    spy.mockRestore();
  }
}
