import { type Span, subtract } from '../../base/spans.ts';
import type { TableEntry } from '../../format/manifest.ts';
import { decodeRows } from '../../record/arrow/decode.ts';
import type { TableStore } from '../state/runtime.ts';
import { diagnosing } from './check.ts';
import { readSpans, slicesOf, spanOfSlice } from './slices.ts';

/** The names of the payloads of a table's records, a slice at a time. Hidden records count, unless they are `skipped`. */
export async function* payloadsOf(
  store: TableStore,
  table: TableEntry,
  skipped: readonly Span[] = [],
): AsyncGenerator<string[]> {
  for (const slice of slicesOf(table)) {
    const spans = subtract([spanOfSlice(slice)], skipped);
    const batches = await diagnosing(store.objects, table.path, () => readSpans(store, table, ['blob'], spans));
    yield decodeRows(batches).flatMap(({ blob }) => blob ?? []);
  }
}
