import type { Data } from './apache.cjs';

/** Arrow's own `getValid` is several times slower. */
export function validity({ nullCount, length, nullBitmap, offset }: Data): (at: number) => boolean {
  const isAll = nullCount === 0;
  const bits = isAll || nullCount === length ? undefined : nullBitmap;
  return (at) => (bits ? (((bits[(at + offset) >> 3] as number) >> ((at + offset) & 7)) & 1) === 1 : isAll);
}
