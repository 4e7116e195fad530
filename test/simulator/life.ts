import assert from 'node:assert/strict';
import { hash } from 'node:crypto';
import { sha256Of } from '../../lib/format/keys.ts';
import type { Manifest } from '../../lib/format/manifest.ts';
import type { Row, SentRecord } from '../../lib/record/fields.ts';
import type { RewindRequest } from '../../lib/shapes/store.ts';
import { isTurn, RolloutModel } from '../support/rollout-model.ts';

/** One add's records on their way into one store. No two different records have the same `content`. */
export interface Batch {
  readonly records: readonly SentRecord[];
  readonly isDamaged: boolean;
  /** The attempt that its writer held. */
  readonly attempt?: number;
}

export const blobOf = ({ binary_payload }: SentRecord): string | undefined =>
  binary_payload && hash('sha256', binary_payload);

/** What one store should hold from its creation to its deletion: a list, in which the first visible copy of an id wins. */
export class Life extends RolloutModel<SentRecord> {
  readonly storeId: string;
  manifest: Manifest;
  /** By segment name: those that an add tried to write, each with the era of its payloads, and those that it acknowledged. */
  readonly sent = new Map<string, Batch & { readonly era: number | undefined }>();
  readonly acknowledged = new Map<string, Batch>();
  readonly sealed = new Set<string>();
  /** Segments that a seal dropped whole, because an erasure had overtaken them. */
  readonly dropped = new Set<string>();
  /** The positions that no version shows, by the manifest's `hidings`. The last is the present. */
  readonly goneAt = new Map<number, ReadonlySet<number>>([[0, new Set()]]);
  readonly erasedRollouts = new Set<string>();
  readonly erasedIds = new Set<string>();
  /** The segments that were acknowledged when each erasure was committed, by its number. */
  readonly acknowledgedBefore = new Map<number, readonly string[]>();
  /** What was erased when the last erasure settled, and when that was. */
  settled: { readonly atMs: number; readonly positions: ReadonlySet<number | undefined> } | undefined;
  readonly asked = { rewinds: [] as RewindRequest[], rollouts: new Set<string>(), before: new Set([0]) };
  readonly counters = { duplicateRows: 0, conflictingRows: 0, fencedRows: 0, rejectedSegments: 0 };
  /** By segment name, at its first seal. */
  readonly conflicts = new Map<string, number>();
  readonly fenced = new Map<string, number>();
  /** The positions that erasures took, as against repairs. */
  readonly erased = new Set<number>();
  readonly blobsSent = new Set<string>();
  isDeleteRequested = false;
  /** Once deleted: the time on its trash marker. */
  trashedMs: number | undefined;

  constructor(manifest: Manifest) {
    super();
    this.storeId = manifest.storeId;
    this.manifest = manifest;
  }

  /** Until then, every acknowledged id is visible or in the WAL. */
  get hasHidden(): boolean {
    return this.attempt > 0 || this.goneAt.size > 1;
  }

  /** `isUnknowable` says whether the seal could not see the records at these positions, and so stored this one. */
  seal(segment: string, oldestEra: number, isUnknowable: (holders: number[], record: SentRecord) => boolean): void {
    const batch = this.sent.get(segment);
    assert(batch, `${this.storeId} sealed ${segment}, which nobody sent to it`);
    const isFirst = !this.sealed.has(segment);
    this.sealed.add(segment);
    if (batch.isDamaged) return void this.counters.rejectedSegments++;
    if (batch.era !== undefined && batch.era < oldestEra) {
      assert(!(isFirst && this.acknowledged.has(segment)), `${segment} was acknowledged, and then dropped`);
      if (isFirst) this.dropped.add(segment);
      return;
    }
    const [before, { attempt }] = [this.counters.conflictingRows, batch];
    const holderAmong = (positions: number[], record: SentRecord): SentRecord | undefined => {
      const holders = positions.filter((position) => this.records[position]?.id === record.id);
      return holders.length > 0 && !isUnknowable(holders, record) ? this.records[holders.at(-1) ?? 0] : undefined;
    };
    const sent = batch.records.filter(({ rollout_id }) => !this.erasedRollouts.has(rollout_id));
    const isDuplicate = (record: SentRecord): boolean => holderAmong(this.shown(), record)?.content === record.content;
    const unseen = sent.filter((record) => !isDuplicate(record));
    const isLate = (record: SentRecord): boolean =>
      attempt > this.attempt || (attempt < this.attempt && isTurn(record));
    if (unseen.some(isLate)) {
      this.counters.duplicateRows += sent.length - unseen.length;
      this.counters.fencedRows += unseen.length;
      if (isFirst) this.fenced.set(segment, unseen.length);
      return;
    }
    for (const record of sent) {
      const rollout = this.rolloutOf(record, sent, attempt);
      const holder = holderAmong(rollout && !this.isShown(rollout) ? this.held(rollout) : this.shown(), record);
      if (holder?.content === record.content || isDuplicate(record)) this.counters.duplicateRows++;
      else if (holder || this.erasedIds.has(record.id)) this.counters.conflictingRows++;
      else this.store(record, rollout);
    }
    if (isFirst) this.conflicts.set(segment, this.counters.conflictingRows - before);
  }

  acknowledgedIds(): Set<string> {
    const intact = [...this.acknowledged.values()].filter(({ isDamaged }) => !isDamaged);
    return new Set(intact.flatMap(({ records }) => records.map(({ id }) => id)));
  }

  /** `rows` must be exactly the records at these positions. */
  checkRows(where: string, rows: readonly Row[], positions: readonly number[]): void {
    const expected = positions.map((position) => {
      const record = this.records[position];
      return record && describe({ ...record, position, blob: blobOf(record) });
    });
    assert.deepEqual(rows.map(describe), expected, `${where} holds other records than were sealed`);
  }
}

const describe = (row: Row): string =>
  [row.position, row.id, row.rollout_id, row.content, row.step, row.output_tokens, sha256Of(row.blob ?? '')].join('|');

export const positionsFrom = (first: number, count: number): number[] =>
  Array.from({ length: count }, (_, index) => first + index);
