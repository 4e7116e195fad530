import pMap from 'p-map';
import { pack } from '../../../lib/base/lists.ts';
import * as arrow from '../../../lib/record/arrow/apache.cjs';
import { decodeRows } from '../../../lib/record/arrow/decode.ts';
import type { RowWith } from '../../../lib/record/fields.ts';
import type { Rollout, RolloutOptions, Where } from '../../../lib/shapes/reads.ts';
import { pages } from '../../typescript/paging.ts';
import type { StoreClient } from '../../typescript/store-client.ts';

const RUN_BYTES = 16 * 1024 * 1024;
const BLOBS_AT_ONCE = 8;
const ROLLOUTS_PER_RUN = 20_000;

type ExportRow = RowWith<'id' | 'position'>;

/** What to export. It is pinned to one version, so a store that grows meanwhile changes nothing. */
export interface Source {
  readonly store: StoreClient;
  readonly version: number;
  /** Picks rollouts, and so all their records. */
  readonly where: Where | undefined;
  /** A row for each rollout, in place of its records. */
  readonly isRollouts?: boolean;
  /** Called with how far through the store the export is, and how many items it has just written. */
  advance(position: number, written: number): void;
}

/** The records with their payloads, in runs that fit in memory. They come as Arrow, in which no value is respelled. */
export async function* recordRuns(source: Source): AsyncGenerator<ExportRow[]> {
  const { store, version, where } = source;
  const fetchPage = async (from: number, limit: number) => {
    const query = { where, from, limit, as_of: version };
    const body = await store.remote.send('records', query, { accept: 'application/vnd.apache.arrow.stream' });
    const { batches, schema, numRows } = arrow.tableFromIPC(body);
    const [next, has_more] = [Number(schema.metadata.get('next')), schema.metadata.get('has_more') === 'true'];
    return { items: decodeRows<ExportRow>(batches), count: numRows, bytes: body.length, next, has_more };
  };
  const withPayload = async (row: ExportRow): Promise<ExportRow> =>
    row.payload_size === undefined ? row : { ...row, binary_payload: await store.blob(row.id) };
  for await (const page of pages({}, fetchPage)) {
    for (const run of pack(page, RUN_BYTES, ({ payload_size }) => Number(payload_size ?? 0))) {
      yield await pMap(run, withPayload, { concurrency: BLOBS_AT_ONCE });
      source.advance(run.at(-1)?.position ?? 0, run.length);
    }
  }
}

/** The rollouts' rows, in runs of `length`. */
export async function* rolloutRuns(
  { store, version, where, advance }: Source,
  length = ROLLOUTS_PER_RUN,
  columns?: RolloutOptions['columns'],
): AsyncGenerator<Rollout[]> {
  const run: Rollout[] = [];
  for await (const rollout of store.rollouts({ where, columns, as_of: version })) {
    advance(rollout.position, 1);
    if (run.push(rollout) === length) yield run.splice(0);
  }
  if (run.length > 0) yield run;
}
