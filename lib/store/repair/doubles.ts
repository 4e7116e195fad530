// While a table is lost together with the hashes of its ids, seals cannot know those ids, and may store one again.
// The table may come back only in a commit that hides one record of each such pair.

import { groupBy } from '../../base/lists.ts';
import { includes } from '../../base/spans.ts';
import type { Attempts } from '../../format/attempts.ts';
import { hiddenIn } from '../../format/hiding.ts';
import type { Manifest, TableEntry } from '../../format/manifest.ts';
import { decodeRows } from '../../record/arrow/decode.ts';
import type { TableStore } from '../state/runtime.ts';
import { findIds, HOLDER_COLUMNS, type Holder, loadIdHashes, shareAHash } from '../tables/id-hashes.ts';
import { readSpans, slicesOf, spanOfSlice } from '../tables/slices.ts';

type Pair = readonly [earlier: Holder, later: Holder];

export class Doubles {
  readonly #store: TableStore;
  readonly #restored: TableEntry;
  /** By table, so that a second search has only the newest to look at, and is done before the next seal. */
  readonly #pairs = new Map<string, Pair[]>();

  constructor(store: TableStore, restored: TableEntry) {
    this.#store = store;
    this.#restored = restored;
  }

  /** Of a retry, the later record goes, as it would have at its seal. Of two that differ, the one that users see now stays. */
  async toHide(manifest: Manifest, attempts: Attempts): Promise<number[]> {
    const tables = manifest.tables.filter(({ damage }) => !damage);
    for (const table of tables)
      if (!this.#pairs.has(table.path)) this.#pairs.set(table.path, await this.#pairsWith(table));
    const [pairs, doubled] = [tables.flatMap(({ path }) => this.#pairs.get(path) ?? []), new Set<Pair>()];
    for (let attempt = 0; pairs.length > 0 && attempt <= attempts.current; attempt++) {
      const hidden = hiddenIn(manifest, attempts, attempt);
      const isShown = ({ position }: Holder): boolean =>
        position < attempts.endOf(attempt) && !includes(hidden, position);
      for (const pair of pairs) if (pair.every(isShown)) doubled.add(pair);
    }
    const hiddenNow = hiddenIn(manifest, attempts);
    return [...doubled].map(([earlier, later]) => {
      const isLaterShown = !includes(hiddenNow, later.position);
      return (isLaterShown && earlier.fingerprint !== later.fingerprint ? earlier : later).position;
    });
  }

  async #pairsWith(table: TableEntry): Promise<Pair[]> {
    const [store, restored] = [this.#store, this.#restored];
    if (!shareAHash(await loadIdHashes(store, table), await loadIdHashes(store, restored))) return [];
    const pairs: Pair[] = [];
    for (const slice of slicesOf(restored)) {
      const own = groupBy(
        decodeRows<Holder>(await readSpans(store, restored, HOLDER_COLUMNS, [spanOfSlice(slice)])),
        ({ id }) => id,
      );
      for (const other of await findIds(store, table, [...own.keys()]))
        for (const row of own.get(other.id) ?? [])
          pairs.push(row.position < other.position ? [row, other] : [other, row]);
    }
    return pairs;
  }
}
