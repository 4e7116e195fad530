// A record's named arrays, which are a payload in the safetensors format.

import type { RolloutRecord } from '../../store-reader.ts';
import { asText, membersOf } from '../metadata.ts';

export interface Tensor {
  readonly name: string;
  readonly dtype: string;
  readonly shape: readonly number[];
  /** The token of the whole sequence that its first row is of, if it says. */
  readonly start?: number;
}

/** `tensor_shapes` is any JSON, so nothing about it is taken on trust. */
export const tensorsOf = ({ tensor_shapes }: RolloutRecord): Tensor[] =>
  Object.entries(membersOf(tensor_shapes)).map(([name, described]) => {
    const { dtype, shape, start } = membersOf(described);
    return {
      name,
      dtype: asText(dtype),
      shape: Array.isArray(shape) ? shape.map((size) => (typeof size === 'number' ? size : Number.NaN)) : [],
      start: typeof start === 'number' ? start : undefined,
    };
  });

/** A float of these widths, as IEEE 754 has it. One with no infinities has only its greatest code for NaN. */
function float(bits: number, exponentBits: number, fractionBits: number, hasInfinity = true): number {
  const [top, unit] = [2 ** exponentBits - 1, 2 ** fractionBits];
  const [sign, exponent, fraction] = [
    bits >> (exponentBits + fractionBits) ? -1 : 1,
    (bits >> fractionBits) & top,
    bits % unit,
  ];
  if (exponent === top && hasInfinity) return fraction ? Number.NaN : sign * Number.POSITIVE_INFINITY;
  if (exponent === top && fraction === unit - 1) return Number.NaN;
  return sign * (Math.min(exponent, 1) + fraction / unit) * 2 ** (Math.max(exponent, 1) - (top >> 1));
}

const floats = (codes: Uint8Array | Uint16Array, exponentBits: number, fractionBits: number, hasInfinity?: boolean) =>
  Array.from(codes, (bits) => float(bits, exponentBits, fractionBits, hasInfinity));

const DTYPES = new Map<string, (bytes: ArrayBuffer) => ArrayLike<number | bigint>>([
  ['BOOL', (bytes) => new Uint8Array(bytes)],
  ['U8', (bytes) => new Uint8Array(bytes)],
  ['U16', (bytes) => new Uint16Array(bytes)],
  ['U32', (bytes) => new Uint32Array(bytes)],
  ['U64', (bytes) => new BigUint64Array(bytes)],
  ['I8', (bytes) => new Int8Array(bytes)],
  ['I16', (bytes) => new Int16Array(bytes)],
  ['I32', (bytes) => new Int32Array(bytes)],
  ['I64', (bytes) => new BigInt64Array(bytes)],
  ['F8_E4M3', (bytes) => floats(new Uint8Array(bytes), 4, 3, false)],
  ['F8_E5M2', (bytes) => floats(new Uint8Array(bytes), 5, 2)],
  ['F16', (bytes) => floats(new Uint16Array(bytes), 5, 10)],
  ['BF16', (bytes) => floats(new Uint16Array(bytes), 8, 7)],
  ['F32', (bytes) => new Float32Array(bytes)],
  ['F64', (bytes) => new Float64Array(bytes)],
]);

/** Whether each of its rows is one real number. */
export const isColumn = ({ dtype, shape }: Tensor): boolean =>
  DTYPES.has(dtype) && shape.length > 0 && shape.slice(1).every((size) => size === 1);

export function columnIn(payload: ArrayBuffer, { name, dtype, shape }: Tensor, id: string): number[] {
  try {
    const dataAt = 8 + Number(new DataView(payload).getBigUint64(0, true));
    const entry = JSON.parse(new TextDecoder().decode(payload.slice(8, dataAt)))[name];
    const [from, until] = entry.data_offsets;
    const values = DTYPES.get(entry.dtype)?.(payload.slice(dataAt + from, dataAt + until)) ?? [];
    if (values.length === shape[0]) return Array.from(values, Number);
  } catch {
    // Whatever is wrong with the bytes, the cure is the same.
  }
  throw new Error(
    `The payload of the record ${id} does not hold ${name} as ${dtype} [${shape}], in the safetensors format. ` +
      'Write it again as tensors, and let the client set tensor_shapes.',
  );
}
