import pMap from 'p-map';
import { sum } from '../../../base/lists.ts';
import { encodeLookups, LOOKUP_COLUMNS, lookupHash, lookupKey } from '../../../format/lookup-files.ts';
import type { TableEntry } from '../../../format/manifest.ts';
import type { RecordBatch } from '../../../record/arrow/apache.cjs';
import type { Store } from '../../state/runtime.ts';
import { measuredTexts } from './from-records.ts';

const FILES_AT_ONCE = 16;
const LEAST_ENTRIES_PER_FILE = 64;

/** Takes all of a base table's records, and holds 24 bytes for each. */
export class LookupWriter {
  readonly #store: Store;
  readonly #table: Pick<TableEntry, 'path' | 'first'>;
  readonly #entries = new Map(LOOKUP_COLUMNS.map((column) => [column, [] as Uint32Array[]]));
  #rows = 0;

  constructor(store: Store, table: Pick<TableEntry, 'path' | 'first'>) {
    this.#store = store;
    this.#table = table;
  }

  add(batch: RecordBatch): void {
    this.#rows += batch.numRows;
    for (const [column, parts] of this.#entries) {
      const [positions, hashes] = measuredTexts(batch, column, lookupHash);
      const entries = new Uint32Array(2 * batch.numRows);
      for (let row = 0; row < batch.numRows; row++) {
        entries[2 * row] = (positions[row] as number) - this.#table.first;
        entries[2 * row + 1] = hashes[row] as number;
      }
      parts.push(entries);
    }
  }

  /** Answers how many files each column has. */
  async finish(): Promise<number> {
    const { objects, bounds } = this.#store;
    const files = Math.ceil(this.#rows / Math.max(LEAST_ENTRIES_PER_FILE, bounds.blockRollouts));
    await pMap(this.#files(files), (file) => objects.put(...file), { concurrency: FILES_AT_ONCE });
    return files;
  }

  *#files(files: number): Generator<[key: string, body: Uint8Array]> {
    for (const [column, parts] of this.#entries) {
      const entries = new Uint32Array(sum(parts, ({ length }) => length));
      let [at, file] = [0, 0];
      for (const part of parts.splice(0)) {
        entries.set(part, at);
        at += part.length;
      }
      for (const body of encodeLookups(entries, files)) yield [lookupKey(this.#table.path, column, file++), body];
    }
  }
}
