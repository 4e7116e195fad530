import { createHash } from 'node:crypto';
import { Dump } from '../dump.ts';
import type { Entry } from '../format.ts';
import { readRows } from '../rows.ts';
import type { Source } from '../sources.ts';

/** How far a file has been read: a count of rows, and their hash. So it holds for a compressed file or a list too. */
export class Cursor {
  /** It has read the rows before the cursor. */
  readonly dump = new Dump();
  /** Stays 0 for Parquet and zip, which are only ever written whole. */
  rows = 0;
  #sum = '';
  /** Set by a read that found the earlier rows changed or gone. It then gave no entry. */
  isRewritten = false;
  /** Why the end of the file could not be read, the last time. */
  cut: string | undefined;

  /** The entries past the cursor, up to the last whole row, or until it has passed `maxRows`. */
  async *advance(source: Source, maxRows = Number.POSITIVE_INFINITY): AsyncGenerator<Entry> {
    const hash = createHash('sha1');
    let rows = 0;
    let isPast = this.rows === 0;
    const isKnown = (text: Buffer): boolean => {
      if (rows >= maxRows) return true;
      const wasPast = isPast;
      hash.update(text).update('\n');
      if (++rows === this.rows) isPast = hash.copy().digest('hex') === this.#sum;
      return !wasPast;
    };
    this.cut = undefined;
    for await (const entry of readRows(source, isKnown)) {
      if (!isPast) break;
      if ('problem' in entry && entry.isCut) this.cut = `${entry.place}: ${entry.problem}`;
      else yield entry;
    }
    this.isRewritten = !isPast;
    [this.rows, this.#sum] = [rows, hash.digest('hex')];
  }
}
