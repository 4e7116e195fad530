import type { Span } from '../../base/spans.ts';
import type { TableEntry } from '../../format/manifest.ts';
import type { RecordBatch } from '../../record/arrow/apache.cjs';
import type { Column } from '../../record/fields.ts';
import type { TableRuntime } from '../state/runtime.ts';
import type { CheckedTable } from '../state/tables.ts';
import { readSpans } from './slices.ts';

/** A job's reads of tables whose files are checked first. Each table is fetched once, and kept until its last read. */
export class CheckedReads {
  readonly #runtime: TableRuntime;
  readonly #readsLeft = new Map<string, number>();
  readonly #fetched = new Map<string, Promise<CheckedTable>>();

  /** `planned` has a table once for each read of it. */
  constructor(runtime: TableRuntime, planned: readonly TableEntry[]) {
    this.#runtime = runtime;
    for (const { path } of planned) this.#readsLeft.set(path, (this.#readsLeft.get(path) ?? 0) + 1);
  }

  async read(table: TableEntry, columns: readonly Column[], spans: readonly Span[]): Promise<RecordBatch[]> {
    const { path } = table;
    // Reads that were started ahead may come after the job has ended.
    if (!this.#readsLeft.has(path)) return [];
    if (!this.#fetched.has(path)) this.#fetched.set(path, this.#runtime.tables.fetchChecked(path));
    const tables = (await this.#fetched.get(path)) as CheckedTable;
    // Its rows have just passed, whatever else of it is damaged.
    const batches = await readSpans({ ...this.#runtime, tables }, { ...table, damage: undefined }, columns, spans);
    const left = (this.#readsLeft.get(path) ?? 1) - 1;
    if (left > 0) this.#readsLeft.set(path, left);
    else await tables.discard();
    return batches;
  }

  async close(): Promise<void> {
    this.#readsLeft.clear();
    await Promise.allSettled([...this.#fetched.values()].map(async (table) => (await table).discard()));
  }
}
