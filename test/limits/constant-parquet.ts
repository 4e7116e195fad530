// A Parquet file of one row group, whose one column is lists of the same text. Run lengths make it tiny at any size,
// and no writer could be handed so many values.

/** A field of a Thrift struct: its number, its type, and its bytes. */
type Field = [number, number, number[]];

function varint(value: number): number[] {
  return value < 128 ? [value] : [(value % 128) + 128, ...varint(Math.floor(value / 128))];
}

const struct = (...fields: Field[]): number[] => [
  ...fields.flatMap(([id, type, bytes], at) => [(id - (fields[at - 1]?.[0] ?? 0)) * 16 + type, ...bytes]),
  0,
];
const int = (id: number, value: number): Field => [id, 5, varint(value * 2)];
const long = (id: number, value: number): Field => [id, 6, varint(value * 2)];
const text = (value: string): number[] => [...varint(value.length), ...Buffer.from(value)];
const list = (id: number, type: number, items: number[][]): Field => [
  id,
  9,
  [items.length * 16 + type, ...items.flat()],
];
const uint32 = (value: number): number[] => [...new Uint8Array(Uint32Array.of(value).buffer)];
const run = (count: number, value: number): number[] => (count > 0 ? [...varint(count * 2), value] : []);
const page = (type: number, header: Field, body: number[]): number[] => [
  ...struct(int(1, type), int(2, body.length), int(3, body.length), header),
  ...body,
];

export function constantParquet(shape: { rows: number; items: number; pages: number; text?: string }): Buffer {
  const { rows, items, pages, text: value = 'a' } = shape;
  const perPage = (rows * items) / pages;
  const dictionary = page(2, [7, 12, struct(int(1, 1), int(2, 0))], [...uint32(value.length), ...Buffer.from(value)]);
  const dataPage = (_: unknown, nth: number): number[] => {
    const repetition = items === 1 ? run(perPage, 0) : [];
    for (let [at, end] = [nth * perPage, (nth + 1) * perPage]; items > 1 && at < end; ) {
      const [isStart, length] = [Number(at % items === 0), Math.min(items - (at % items), end - at)];
      repetition.push(...run(isStart, 0), ...run(length - isStart, 1));
      at += length;
    }
    const levels = [repetition, run(perPage, 1)].flatMap((bytes) => [...uint32(bytes.length), ...bytes]);
    return page(
      0,
      [5, 12, struct(int(1, perPage), int(2, 8), int(3, 3), int(4, 3))],
      [...levels, 1, ...run(perPage, 0)],
    );
  };
  const chunk = Buffer.concat(
    [dictionary, ...Array.from({ length: pages }, dataPage)].map((bytes) => Buffer.from(bytes)),
  );
  const column = struct(
    int(1, 6),
    list(2, 5, [[16]]),
    list(3, 8, ['x', 'list', 'element'].map(text)),
    int(4, 0),
    long(5, rows * items),
    long(6, chunk.length),
    long(7, chunk.length),
    long(9, 4 + dictionary.length),
    long(11, 4),
  );
  const schema = [
    struct([4, 8, text('root')], int(5, 1)),
    struct(int(3, 0), [4, 8, text('x')], int(5, 1), int(6, 3)),
    struct(int(3, 2), [4, 8, text('list')], int(5, 1)),
    struct(int(1, 6), int(3, 0), [4, 8, text('element')], int(6, 0)),
  ];
  const group = struct(list(1, 12, [struct(long(2, 4), [3, 12, column])]), long(2, chunk.length), long(3, rows));
  const footer = struct(int(1, 1), list(2, 12, schema), long(3, rows), list(4, 12, [group]));
  return Buffer.concat([
    Buffer.from('PAR1'),
    chunk,
    Buffer.from([...footer, ...uint32(footer.length)]),
    Buffer.from('PAR1'),
  ]);
}
