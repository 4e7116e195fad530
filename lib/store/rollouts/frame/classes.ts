import { HashSet } from '../../../format/hashes.ts';

/** Which rows belong together. Classes are numbered in the order of their first rows. */
export interface Classes {
  readonly classOf: Int32Array;
  readonly firsts: Int32Array;
}

/** `isSame` is asked only about rows with equal hashes, and has the last word. */
export function classify(hashes: Float64Array, isSame: (row: number, other: number) => boolean): Classes {
  const set = new HashSet(hashes.length);
  const [classOf, firsts] = [new Int32Array(hashes.length), new Int32Array(hashes.length)];
  const classOfHash = new Int32Array(hashes.length).fill(-1);
  const nextWithSameHash = new Map<number, number>();
  let count = 0;
  for (let row = 0; row < hashes.length; row++) {
    // Rows that belong together mostly come together.
    if (row > 0 && hashes[row] === hashes[row - 1] && isSame(row, row - 1)) {
      classOf[row] = classOf[row - 1] as number;
      continue;
    }
    const index = set.add(hashes[row] as number);
    let found = classOfHash[index] as number;
    while (found >= 0 && !isSame(row, firsts[found] as number)) found = nextWithSameHash.get(found) ?? -1;
    if (found < 0) {
      found = count++;
      firsts[found] = row;
      if ((classOfHash[index] as number) >= 0) nextWithSameHash.set(found, classOfHash[index] as number);
      classOfHash[index] = found;
    }
    classOf[row] = found;
  }
  return { classOf, firsts: firsts.subarray(0, count) };
}

/** The rows of each class, in order. */
export function membersOf(classOf: Int32Array, classes: number): (nth: number) => Int32Array {
  const starts = new Int32Array(classes + 2);
  for (let row = 0; row < classOf.length; row++) (starts[(classOf[row] as number) + 2] as number)++;
  for (let nth = 2; nth < starts.length; nth++) (starts[nth] as number) += starts[nth - 1] as number;
  const rows = new Int32Array(classOf.length);
  for (let row = 0; row < classOf.length; row++) rows[(starts[(classOf[row] as number) + 1] as number)++] = row;
  return (nth) => rows.subarray(starts[nth], starts[nth + 1]);
}
