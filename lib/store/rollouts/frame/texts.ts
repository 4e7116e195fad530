/** A text column. A row's code is -1 if it has no value. Equal codes mean equal text, but equal text may have several. */
export interface Texts {
  readonly codes: Int32Array;
  /** One more than the highest code. */
  readonly size: number;
  textOf(code: number): string;
}

export function textAt({ codes, textOf }: Texts, row: number): string | undefined {
  const code = codes[row] as number;
  return code < 0 ? undefined : textOf(code);
}

/** Makes the test of whether two rows have the same text. */
export const sameText =
  (texts: Texts) =>
  (a: number, b: number): boolean =>
    texts.codes[a] === texts.codes[b] || textAt(texts, a) === textAt(texts, b);

/** A number for each row, from its text. `measure` runs once for each code in use. */
export function mapTexts({ codes, size, textOf }: Texts, measure: (text: string | undefined) => number): Float64Array {
  const [byCode, isKnown] = [new Float64Array(size + 1), new Uint8Array(size + 1)];
  const values = new Float64Array(codes.length);
  for (let row = 0; row < codes.length; row++) {
    const slot = (codes[row] as number) + 1;
    if (!isKnown[slot]) {
      byCode[slot] = measure(slot === 0 ? undefined : textOf(slot - 1));
      isKnown[slot] = 1;
    }
    values[row] = byCode[slot] as number;
  }
  return values;
}

/** The same column with one code for each text in use. */
export function distinctTexts(texts: Texts): Texts & { readonly values: readonly string[] } {
  const seen = new Map<string, number>();
  // A new code plus one, by the old code.
  const [recoded, codes] = [new Int32Array(texts.size), texts.codes.slice()];
  for (let row = 0; row < codes.length; row++) {
    const code = codes[row] as number;
    if (code < 0) continue;
    if (recoded[code] === 0) {
      const text = texts.textOf(code);
      const known = seen.get(text);
      if (known === undefined) seen.set(text, seen.size);
      recoded[code] = (known ?? seen.size - 1) + 1;
    }
    codes[row] = (recoded[code] as number) - 1;
  }
  const values = [...seen.keys()];
  return { codes, size: values.length, textOf: (code) => values[code] as string, values };
}

/** -1 stays as it is. */
export function copyShifted(codes: Int32Array, shift: number, target: Int32Array): void {
  for (let at = 0; at < codes.length; at++) target[at] = (codes[at] as number) < 0 ? -1 : (codes[at] as number) + shift;
}

export function concatTexts(parts: readonly Texts[], length: number): Texts {
  const codes = new Int32Array(length);
  const shifts: number[] = [];
  let [at, size] = [0, 0];
  for (const part of parts) {
    copyShifted(part.codes, size, codes.subarray(at));
    at += part.codes.length;
    shifts.push(size);
    size += part.size;
  }
  const textOf = (code: number): string => {
    let [low, high] = [0, parts.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if ((shifts[middle] as number) <= code) low = middle;
      else high = middle - 1;
    }
    return (parts[low] as Texts).textOf(code - (shifts[low] as number));
  };
  return { codes, size, textOf };
}
