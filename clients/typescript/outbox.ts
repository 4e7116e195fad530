// A writer's batches in memory. One loop sends what is in the spool, and then what is here. When it cannot keep up, the
// batches move to the spool, oldest first. So all that is in the spool is older than all that is here, and order holds.

import { setImmediate } from 'node:timers/promises';
import { hasCode, messageOf, RolloutStoreError } from '../../lib/base/errors.ts';
import type { Batch, Courier } from './courier.ts';
import { atExit, listenForExit, notAtExit } from './exit.ts';
import type { Membership } from './membership.ts';
import { bytesOf, idsOf, type Outgoing, TARGET_BYTES } from './outgoing.ts';
import { type UnsentRecordsError, unsent } from './sender.ts';

/** A batch that is this old goes to the spool, even though no request has failed. */
const MEMORY_MS = 10_000;
/** So that small adds share a file. */
const KEEP_EVERY_MS = 1000;
const MAX_PAUSE_MS = 10_000;

interface Queued extends Batch {
  readonly queuedMs: number;
  readonly done: () => void;
  bytes: number;
}

export class Outbox {
  /** Why the last request failed. */
  trouble: unknown;
  readonly #courier: Courier;
  readonly #maxBytes: number;
  readonly #batches = new Set<Queued>();
  readonly #waitingForRoom = new Set<() => void>();
  /** Until it is sent or kept, more records may join it. */
  #open: Queued | undefined;
  #bytes = 0;
  #diskFault: unknown;
  #isSpoolDue = true;
  #sending: Promise<void> | undefined;
  #ticks: NodeJS.Timeout | undefined;
  #failedRounds = 0;
  /** Set by `close`. */
  #lastRound: number | undefined;
  #wake = (): void => {};

  constructor(courier: Courier, maxBytes: number) {
    this.#courier = courier;
    this.#maxBytes = maxBytes;
    listenForExit();
    this.#sending = this.#sendAll();
  }

  /** Waits while memory is full, for the disk, or if that takes nothing, for a service that works. */
  async put(records: readonly Outgoing[], membership: Membership): Promise<void> {
    if (this.#isStuck()) return this.#courier.fail(this.#lost(records));
    const open = this.#open;
    const batch = open?.membership === membership && open.bytes < TARGET_BYTES ? open : this.#begin(membership);
    for (const record of records) batch.records.push(record);
    batch.bytes += bytesOf(records);
    this.#bytes += bytesOf(records);
    this.#ticks ??= setInterval(() => this.#tick(), KEEP_EVERY_MS);
    atExit(this.#keepAtExit);
    this.#sending ??= this.#sendAll();
    if (this.#isFull() && !this.#diskFault) await this.#keepAll();
    while (this.#isFull() && !this.#isStuck()) await new Promise<void>((resolve) => this.#waitingForRoom.add(resolve));
  }

  /** Sends until so many rounds in a row have failed. The rest goes to the spool, or else is reported as lost. */
  async close(rounds: number): Promise<void> {
    [this.#lastRound, this.#failedRounds] = [rounds, 0];
    this.#wake();
    await this.#sending;
    await this.#keepAll();
    for (const batch of this.#batches) {
      this.#courier.fail(this.#lost(batch.records));
      this.#release(batch);
    }
  }

  #begin(membership: Membership): Queued {
    let done = (): void => {};
    membership.track(new Promise<void>((resolve) => (done = resolve)));
    this.#open = { ...this.#courier.newBatch(membership), queuedMs: Date.now(), bytes: 0, done };
    this.#batches.add(this.#open);
    return this.#open;
  }

  async #sendAll(): Promise<void> {
    do {
      try {
        await this.#sendNext();
        this.#note(undefined);
      } catch (error) {
        this.#note(error);
        if (this.#lastRound && (this.#failedRounds >= this.#lastRound || !hasCode(error, 'OVERLOADED'))) break;
        await this.#pause();
      }
    } while (this.#isSpoolDue || this.#batches.size > 0);
    this.#sending = undefined;
  }

  async #sendNext(): Promise<void> {
    const [oldest] = this.#batches;
    if (oldest && !this.#isSpoolDue) {
      if (oldest === this.#open) this.#open = undefined;
      await this.#courier.deliver(oldest, () => this.#release(oldest));
      return;
    }
    this.#isSpoolDue = false;
    await this.#courier
      .sendSpool(() => this.#note(undefined))
      .catch((error) => {
        this.#isSpoolDue = true;
        throw error;
      });
  }

  #pause(): Promise<void> {
    const ms = Math.min(MAX_PAUSE_MS, 500 * 2 ** this.#failedRounds) * (0.5 + Math.random() / 2);
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, ms);
      // What is in memory holds the process, through the ticks. What is in the spool does so only in `close`.
      if (!this.#lastRound) timer.unref();
      this.#wake = resolve;
    });
  }

  #tick(): void {
    // With neither a service nor a disk, waiting would never end.
    if (this.trouble && this.#diskFault) this.#ticks?.unref();
    else this.#ticks?.ref();
    const [oldest] = this.#batches;
    const isLate = Date.now() - (oldest?.queuedMs ?? Infinity) > MEMORY_MS;
    if (this.trouble || isLate || this.#isFull()) void this.#keepAll();
  }

  async #keepAll(): Promise<void> {
    const { store, path, cure } = this.#courier.spool;
    for (const batch of [...this.#batches]) {
      if (!this.#keep(batch)) {
        // So that a rewind does not wait for as long as the outage lasts.
        if (this.trouble) for (const { done } of this.#batches) done();
        this.#notify();
        return this.#courier.warnOnce('disk', `Records for ${store} wait in memory. ${this.#whyNotSpooled()}`);
      }
      const kept = `Records for ${store} wait in the spool ${path} until the service takes them. If this process ends first, ${cure}`;
      if (this.trouble) this.#courier.warnOnce('spool', `${kept}. The reason: ${messageOf(this.trouble)}`);
      await setImmediate();
    }
  }

  /** It prints, since a process warning would come too late. */
  readonly #keepAtExit = (): void => {
    const { store, path, cure } = this.#courier.spool;
    console.error(
      [...this.#batches].every((batch) => this.#keep(batch))
        ? `The process is ending, so records for ${store} wait in the spool ${path}; ${cure}`
        : this.#lost([...this.#batches].flatMap(({ records }) => records)).message,
    );
  };

  /** False if the disk did not take it. The batch may be under way meanwhile. */
  #keep(batch: Queued): boolean {
    if (!this.#batches.has(batch)) return true;
    if (batch === this.#open) this.#open = undefined;
    try {
      this.#courier.keep(batch);
    } catch (error) {
      this.#diskFault = error;
      return false;
    }
    [this.#diskFault, this.#isSpoolDue] = [undefined, true];
    this.#release(batch);
    return true;
  }

  #release(batch: Queued): void {
    if (this.#batches.delete(batch)) this.#bytes -= batch.bytes;
    batch.done();
    this.#notify();
    if (this.#batches.size > 0) return;
    notAtExit(this.#keepAtExit);
    clearInterval(this.#ticks);
    this.#ticks = undefined;
  }

  #isFull(): boolean {
    return this.#bytes > this.#maxBytes;
  }

  /** Neither the service nor the disk takes anything, and memory is full. */
  #isStuck(): boolean {
    return Boolean(this.trouble && this.#diskFault) && this.#isFull();
  }

  #lost(records: readonly Outgoing[]): UnsentRecordsError {
    const trouble = this.trouble ?? new RolloutStoreError('OVERLOADED', 'They were not sent');
    const code = trouble instanceof RolloutStoreError ? trouble.code : 'INTERNAL';
    return unsent(idsOf(records), new RolloutStoreError(code, `${messageOf(trouble)}. ${this.#whyNotSpooled()}`));
  }

  #whyNotSpooled(): string {
    return `The spool ${this.#courier.spool.path} cannot be written (${messageOf(this.#diskFault)}); free some space, or set ROLLOUT_SPOOL_DIR`;
  }

  #note(trouble: unknown): void {
    this.trouble = trouble;
    this.#failedRounds = trouble ? this.#failedRounds + 1 : 0;
    this.#notify();
  }

  #notify(): void {
    for (const resolve of this.#waitingForRoom) resolve();
    this.#waitingForRoom.clear();
  }
}
