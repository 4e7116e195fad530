// A record that differs from the one stored under its id is set aside by a seal, long after its add was acknowledged.
// So a client remembers its writes, and looks back at them. While the store's count of conflicts stands still, one
// observe clears them all. A write that raced a rewind is set aside too, and counts among the conflicts here.

import pMap from 'p-map';
import { hasCode } from '../../lib/base/errors.ts';
import type { Observation, WriteStatus } from '../../lib/shapes/store.ts';
import { warnOfFencedWrite, warnOfNoChecks } from './conflict.ts';
import type { Transport } from './transport.ts';

interface Watched {
  readonly acknowledgedMs: number;
  /** The store's count of conflicts at a time when this write was not yet sealed. */
  conflictsBefore: number;
}

const CHECK_EVERY_MS = 10_000;
/** For the clocks that date a write and that measure the flush lag. */
const SLACK_MS = 5000;
const CHECKS_AT_ONCE = 8;

export class ConflictWatch {
  readonly #transport: Transport;
  readonly #store: string;
  readonly #path: string;
  readonly #writes = new Map<string, Watched>();
  #conflicts = 0;
  #checkedMs = Date.now();
  #checking = Promise.resolve();
  /** An append token may not read. */
  #isForbidden = false;

  constructor(transport: Transport, store: string, storePath: string) {
    this.#transport = transport;
    this.#store = store;
    this.#path = storePath;
  }

  get isWatching(): boolean {
    return this.#writes.size > 0;
  }

  /** Remembers the write that `send` makes. Now and then it also starts a check, which it does not wait for. */
  watch(send: () => Promise<string>): Promise<string> {
    const conflictsBefore = this.#conflicts;
    const remember = (token: string): string => {
      if (this.#isForbidden) return token;
      if (Date.now() - this.#checkedMs >= CHECK_EVERY_MS) void this.check();
      this.#writes.set(token, { acknowledgedMs: Date.now(), conflictsBefore });
      return token;
    };
    return send().then(remember, (error) => {
      // The records are stored, and only their flush failed.
      if (error.writeToken) remember(error.writeToken);
      throw error;
    });
  }

  /** Reports the conflicts of the writes that are sealed by now. It never fails: what it cannot learn waits for the next. */
  check(): Promise<void> {
    this.#checkedMs = Date.now();
    this.#checking = this.#checking
      .then(() => this.#checkNow())
      .catch((error) => {
        if (hasCode(error, 'FORBIDDEN', 'NOT_FOUND')) this.#writes.clear();
        if (!hasCode(error, 'FORBIDDEN')) return;
        this.#isForbidden = true;
        warnOfNoChecks(this.#store);
      });
    return this.#checking;
  }

  async #checkNow(): Promise<void> {
    const [writes, startMs] = [[...this.#writes], Date.now()];
    if (writes.length === 0) return;
    const { unflushed_segments, flush_lag_ms, ...counts } = await this.#get<Observation>('/observe');
    const conflicts = counts.conflicting_rows + counts.fenced_rows;
    this.#conflicts = conflicts;
    const checkOne = async ([write_token, write]: [string, Watched]): Promise<void> => {
      if (write.conflictsBefore === conflicts) {
        const isSealed = unflushed_segments === 0 || startMs - write.acknowledgedMs > flush_lag_ms + SLACK_MS;
        if (isSealed) this.#writes.delete(write_token);
        return;
      }
      const { state, conflicting_rows, fenced_rows } = await this.#statusOf(write_token);
      write.conflictsBefore = conflicts;
      if (state === 'durable') return;
      this.#writes.delete(write_token);
      if (conflicting_rows > 0) this.#transport.onConflict({ store: this.#store, write_token, conflicting_rows });
      if (fenced_rows) warnOfFencedWrite(this.#store, fenced_rows);
    };
    await pMap(writes, checkOne, { concurrency: CHECKS_AT_ONCE });
  }

  #statusOf(writeToken: string): Promise<WriteStatus> {
    return this.#get<WriteStatus>(`/writes/${encodeURIComponent(writeToken)}`).catch((error) => {
      // The write went to an earlier store of this name, so there is no more to learn of it.
      if (hasCode(error, 'NOT_FOUND', 'INVALID_REQUEST')) return { state: 'visible', conflicting_rows: 0 };
      throw error;
    });
  }

  #get<T>(path: string): Promise<T> {
    return this.#transport.json({ path: this.#path + path, retries: 1 });
  }
}
