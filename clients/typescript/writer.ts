import { invalid } from '../../lib/base/errors.ts';
import { MIB } from '../../lib/base/limits.ts';
import type { Membership } from './membership.ts';
import { checkOptions } from './options.ts';
import { bytesOf, type NewRecord, type Outgoing, prepareAll } from './outgoing.ts';
import { FencedError, UnsentRecordsError, unsent } from './sender.ts';

export interface WriterOptions {
  /** `add` waits while this much is unsent. The default is 64 MiB. */
  readonly maxBufferBytes?: number;
}

/** What a writer needs of its store. */
export interface WriterTarget {
  membership(): Membership;
  send(records: readonly Outgoing[], membership: Membership): Promise<unknown>;
  /** Looks for the conflicts of what was sent. */
  settle(flush: boolean): Promise<void>;
}

interface Batch {
  readonly records: Outgoing[];
  readonly membership: Membership;
  readonly done: Promise<void>;
  hasStarted: boolean;
}

const idsOf = (records: readonly Outgoing[]): string[] => records.map(({ id }) => id);

/** Sends in the background. Once `close()` settles, every record is either acknowledged or named in its error. */
export class BackgroundWriter {
  readonly #target: WriterTarget;
  readonly #maxBufferBytes: number;
  readonly #failures: UnsentRecordsError[] = [];
  /** The batches that are not sent yet, oldest first. Each starts when the one before it ends. */
  readonly #batches: Batch[] = [];
  #bufferedBytes = 0;
  #isClosed = false;

  constructor(target: WriterTarget, options: WriterOptions = {}) {
    this.#target = target;
    this.#maxBufferBytes = checkOptions('writer', options, ['maxBufferBytes']).maxBufferBytes ?? 64 * MIB;
  }

  /**
   * Checks and queues the records, and answers their ids. It waits only while the buffer is full.
   * Once a rewind has fenced the client it throws `FencedError`, until the store's `rejoin()`.
   */
  async add(records: readonly NewRecord[]): Promise<string[]> {
    if (this.#isClosed) throw invalid('This writer is closed; make a new one');
    const prepared = prepareAll(records);
    const membership = this.#target.membership();
    if (membership.fence) throw unsent(idsOf(prepared), membership.fence);
    const batch = this.#openBatch(membership);
    for (const record of prepared) batch.push(record);
    this.#bufferedBytes += bytesOf(prepared);
    while (this.#bufferedBytes > this.#maxBufferBytes) await this.#batches[0]?.done;
    return idsOf(prepared);
  }

  /**
   * Waits for everything queued. Throws `UnsentRecordsError` with the id of each record that was not acknowledged.
   * If the caller chose any id it also tries a flush: only a seal finds conflicts, and this may be the last chance.
   */
  async close(options: { flush?: boolean } = {}): Promise<void> {
    const { flush = true } = checkOptions('close', options, ['flush']);
    this.#isClosed = true;
    await this.#batches.at(-1)?.done;
    await this.#target.settle(flush);
    // Sending again cures the other failures, so a fence is what the caller must hear of.
    const chief = this.#failures.find((failure) => failure instanceof FencedError) ?? this.#failures[0];
    if (chief)
      throw unsent(
        this.#failures.flatMap(({ ids }) => ids),
        chief.cause,
      );
  }

  /** Whatever arrives while one batch is under way goes out together as the next. */
  #openBatch(membership: Membership): Outgoing[] {
    const last = this.#batches.at(-1);
    if (last && !last.hasStarted && last.membership === membership) return last.records;
    const records: Outgoing[] = [];
    const run = async (): Promise<void> => {
      batch.hasStarted = true;
      try {
        if (membership.fence) throw membership.fence;
        await this.#target.send(records, membership);
      } catch (error) {
        const failure = error instanceof UnsentRecordsError ? error : unsent(idsOf(records), error);
        this.#failures.push(failure);
        // Said now as well, since close() may be days away, or never come.
        process.emitWarning(failure.message, 'RolloutStoreUnsentWarning');
      }
      this.#bufferedBytes -= bytesOf(records);
      this.#batches.shift();
    };
    const done = membership.track((last?.done ?? Promise.resolve()).then(run));
    const batch: Batch = { records, membership, done, hasStarted: false };
    this.#batches.push(batch);
    return records;
  }
}
