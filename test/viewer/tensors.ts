type Given = [dtype: string, shape: number[], data: ArrayBufferView, start?: number];

/** The fields of a record that has these tensors. */
export function tensors(byName: Record<string, Given>) {
  const all = Object.entries(byName);
  let end = 0;
  const header = all.map(([name, [dtype, shape, { byteLength }]]) => {
    end += byteLength;
    return [name, { dtype, shape, data_offsets: [end - byteLength, end] }];
  });
  const text = Buffer.from(JSON.stringify(Object.fromEntries(header)));
  const parts = [BigUint64Array.of(BigInt(text.length)), text, ...all.map(([, [, , data]]) => data)];
  return {
    binary_payload: Buffer.concat(parts.map((part) => Buffer.from(part.buffer, part.byteOffset, part.byteLength))),
    tensor_shapes: Object.fromEntries(all.map(([name, [dtype, shape, , start]]) => [name, { dtype, shape, start }])),
  };
}

export const floats = (values: number[], start?: number): Given => [
  'F32',
  [values.length],
  Float32Array.from(values),
  start,
];
