import { invalid } from '../../lib/base/errors.ts';
import { MIB } from '../../lib/base/limits.ts';
import { Courier } from './courier.ts';
import type { Membership } from './membership.ts';
import { checkOptions } from './options.ts';
import { Outbox } from './outbox.ts';
import { idsOf, type NewRecord, prepareAll } from './outgoing.ts';
import type { Remote } from './remote.ts';
import { unsent } from './sender.ts';

/** Of each request in one of the outbox's rounds. */
const RETRIES = 2;

export interface WriterOptions {
  /** Past this much, what is unsent goes to the spool. The default is 64 MiB. */
  readonly maxBufferBytes?: number;
}

/**
 * Sends in the background, and keeps what it cannot send in the spool, on disk.
 * Once `close()` settles, every record is either acknowledged or named in its error.
 */
export class BackgroundWriter {
  /** @internal */
  hasEnded = false;
  readonly #remote: Remote;
  readonly #membership: () => Membership;
  readonly #courier: Courier;
  readonly #outbox: Outbox;
  #isClosed = false;

  constructor(remote: Remote, membership: () => Membership, options: WriterOptions = {}) {
    const { maxBufferBytes = 64 * MIB } = checkOptions('writer', options, ['maxBufferBytes']);
    if (!(maxBufferBytes >= 0)) throw invalid('maxBufferBytes: expected 0 or more');
    this.#remote = remote;
    this.#membership = membership;
    this.#courier = new Courier(remote.within(RETRIES));
    this.#outbox = new Outbox(this.#courier, maxBufferBytes);
  }

  /**
   * Checks and queues the records, and answers their ids. While the buffer is full it waits for the disk.
   * Once a rewind has fenced the client it throws `FencedError`, until the store's `rejoin()`.
   */
  async add(records: readonly NewRecord[]): Promise<string[]> {
    if (this.#isClosed) throw invalid('This writer is closed; make a new one');
    const prepared = prepareAll(records);
    const membership = this.#membership();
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
    const { transport, conflicts } = this.#remote;
    await this.#outbox.close(Math.max(1, Math.floor((transport.retries + 1) / (RETRIES + 1))));
    if (!this.#outbox.trouble) await conflicts.check({ isLast: true, seals: flush });
    const failure = await this.#courier.account(this.#outbox.trouble);
    this.hasEnded = true;
    if (failure) throw failure;
  }
}
