import type { TableStore } from '../store/state/runtime.ts';

export interface Problem {
  /** Only `orphaned` is harmless: it costs space, and no record. */
  readonly kind: 'missing' | 'damaged' | 'doubled' | 'orphaned';
  readonly uri: string;
  readonly message: string;
}

/** What one pass over a store has seen so far. */
export class Findings {
  readonly store: TableStore;
  readonly problems: Problem[] = [];
  /** For each blob that something needs, the id of one record that does. */
  readonly blobs = new Map<string, string>();

  constructor(store: TableStore) {
    this.store = store;
  }

  add(kind: Problem['kind'], key: string, message: string): void {
    this.problems.push({ kind, uri: this.store.objects.uri(key), message });
  }

  /** `fetched` is a file's bytes, or what is wrong with it. */
  addIfBad(fetched: Uint8Array | string, key: string, message: string): void {
    if (typeof fetched === 'string') this.add(fetched === 'is missing' ? 'missing' : 'damaged', key, message);
  }

  needBlobsOf(records: readonly { id: string; blob?: string }[]): void {
    for (const { id, blob } of records) if (blob) this.blobs.set(blob, id);
  }
}
