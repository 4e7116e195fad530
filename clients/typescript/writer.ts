import { invalid } from '../../lib/base/errors.ts';
import { MIB } from '../../lib/base/limits.ts';
import type { Membership } from './membership.ts';
import { checkOptions } from './options.ts';
import { type Destination, idsOf, Outbox, RETRIES } from './outbox.ts';
import { type NewRecord, prepareAll } from './outgoing.ts';
import { FencedError, type UnsentRecordsError, unsent } from './sender.ts';

export interface WriterOptions {
  /** Past this much, what is unsent goes to the spool. The default is 64 MiB. */
  readonly maxBufferBytes?: number;
}

/** What a writer needs of its store. */
export interface WriterTarget extends Destination {
  /** The client's, which say how long `close()` goes on trying. */
  readonly retries: number;
  membership(): Membership;
  /** Looks for the conflicts of what was sent. */
  settle(flush: boolean): Promise<void>;
}

/**
 * Sends in the background, and keeps what it cannot send in the spool, on disk.
 * Once `close()` settles, every record is either acknowledged or named in its error.
 */
export class BackgroundWriter {
  readonly #target: WriterTarget;
  readonly #outbox: Outbox;
  readonly #failures: UnsentRecordsError[] = [];
  #isClosed = false;

  constructor(target: WriterTarget, options: WriterOptions = {}) {
    const { maxBufferBytes = 64 * MIB } = checkOptions('writer', options, ['maxBufferBytes']);
    if (!(maxBufferBytes >= 0)) throw invalid('maxBufferBytes: expected 0 or more');
    this.#target = target;
    this.#outbox = new Outbox(target, maxBufferBytes, (failure) => {
      this.#failures.push(failure);
      // Said now as well, since close() may be days away, or never come.
      process.emitWarning(failure.message, 'RolloutStoreUnsentWarning');
    });
  }

  /**
   * Checks and queues the records, and answers their ids. While the buffer is full it waits for the disk.
   * Once a rewind has fenced the client it throws `FencedError`, until the store's `rejoin()`.
   */
  async add(records: readonly NewRecord[]): Promise<string[]> {
    if (this.#isClosed) throw invalid('This writer is closed; make a new one');
    const prepared = prepareAll(records);
    const membership = this.#target.membership();
    if (membership.fence) throw unsent(idsOf(prepared), membership.fence);
    if (prepared.length > 0) await this.#outbox.put(prepared, membership);
    return idsOf(prepared);
  }

  /**
   * Waits for everything queued. Throws `UnsentRecordsError` with the id of each record that was not acknowledged.
   * If the caller chose any id it also tries a flush: only a seal finds conflicts, and this may be the last chance.
   */
  async close(options: { flush?: boolean } = {}): Promise<void> {
    const { flush = true } = checkOptions('close', options, ['flush']);
    this.#isClosed = true;
    const spooled = await this.#outbox.close(Math.max(1, Math.floor((this.#target.retries + 1) / (RETRIES + 1))));
    if (!this.#outbox.trouble) await this.#target.settle(flush);
    const failures = [...spooled, ...this.#failures];
    // Sending again cures the other failures, so a fence is what the caller must hear of.
    const chief = failures.find((failure) => failure instanceof FencedError) ?? failures[0];
    if (!chief) return;
    const ids = [...new Set(failures.flatMap(({ ids }) => ids))];
    throw unsent(ids, chief.cause, { spool: spooled.length > 0 ? this.#outbox.spool.path : undefined });
  }
}
