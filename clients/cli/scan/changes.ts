// What a scan that follows a run has to look at next: the rollouts that have gained a record.

import { countBelow } from '../../../lib/base/lists.ts';
import type { Rollout } from '../../../lib/shapes/reads.ts';
import type { Observation } from '../../../lib/shapes/store.ts';
import { operatorsOf } from '../../../lib/shapes/typed-filter.ts';
import type { StoreClient } from '../../typescript/store-client.ts';
import type { ScanOptions } from './options.ts';
import { graderOf } from './question.ts';
import { isInShare, narrowed, ROW_COLUMNS } from './rows.ts';
import { inRuns, ROWS_AT_ONCE } from './tasks.ts';

const RECORDS_PER_PASS = 50_000;
/** A rollout with neither a reward nor `done` may be coming turn by turn, so it is left alone until it has been quiet. */
const QUIET_MS = 30_000;
const MAX_WAITING = 100_000;

export class Changes {
  readonly #store: StoreClient;
  readonly #options: ScanOptions;
  /** When each will have been quiet for long enough. */
  readonly #waiting = new Map<string, number>();
  #seen: Pick<Observation, 'attempt' | 'hidden'>;
  /** The position from which records are yet to be looked at. */
  #next: number;

  /** All that the version `start` shows has been looked at. */
  constructor(store: StoreClient, options: ScanOptions, start: Observation) {
    this.#store = store;
    this.#options = options;
    this.#seen = start;
    this.#next = start.version;
  }

  /** Gives `work` the next rollouts that have changed, each once, and the same again if it fails. True if more wait. */
  async visit(at: Observation, work: (rows: AsyncIterable<Rollout>) => Promise<void>): Promise<boolean> {
    if (at.attempt !== this.#seen.attempt) this.#goBackFor(at);
    const as_of = at.version;
    const filters = { grader_id: { ne: graderOf(this.#options) } };
    const page = await this.#store.list({
      filters,
      columns: ['rollout_id'],
      from: this.#next,
      as_of,
      limit: RECORDS_PER_PASS,
    });
    const changed = new Set(page.records.map(({ rollout_id = '' }) => rollout_id));
    const quiet = new Set<string>();
    for (const [id, dueMs] of this.#waiting) if (dueMs <= Date.now() && !changed.has(id)) quiet.add(id);
    if (changed.size + quiet.size > 0) await work(this.#rows(changed, quiet, as_of));
    for (const id of quiet) this.#waiting.delete(id);
    this.#next = page.has_more ? page.next : as_of;
    return page.has_more;
  }

  /** A rewind may show again what an earlier one hid before it was looked at. */
  #goBackFor({ attempt, hidden }: Observation): void {
    const starts = hidden.map(({ from }) => from);
    const restored = this.#seen.hidden.find(
      ({ from, until }) => (hidden[countBelow(starts, from + 1) - 1]?.until ?? 0) < until,
    );
    this.#next = Math.min(this.#next, restored?.from ?? Infinity);
    this.#seen = { attempt, hidden };
  }

  async *#rows(changed: ReadonlySet<string>, quiet: ReadonlySet<string>, as_of: number): AsyncGenerator<Rollout> {
    const options = this.#options;
    const { in: listed }: { in?: unknown[] } = operatorsOf(options.where?.rollout_id);
    const ids = [...quiet, ...changed].filter((id) => listed?.map(String).includes(id) ?? true);
    for await (const run of inRuns(ids, ROWS_AT_ONCE)) {
      const where = narrowed(options.where, 'rollout_id', { in: run });
      const { rollouts } = await this.#store.listRollouts({ where, columns: ROW_COLUMNS, as_of });
      for (const id of run) if (changed.has(id)) this.#waiting.delete(id);
      for (const rollout of rollouts) {
        const { rollout_id, done, reward } = rollout;
        if (done === false || !isInShare(options, rollout)) continue;
        if (done || reward !== undefined || quiet.has(rollout_id) || this.#waiting.size >= MAX_WAITING) yield rollout;
        else this.#waiting.set(rollout_id, Date.now() + QUIET_MS);
      }
    }
  }
}
