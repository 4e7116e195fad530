// A writer's batches, and the two loops that empty it. The sender sends what is in the spool, and then what is in memory.
// The keeper moves batches from memory to the spool when the sender cannot keep up. So all that is in the spool is older
// than all that is in memory, and order holds.

import { hasCode, messageOf, RolloutStoreError } from '../../lib/base/errors.ts';
import { atExit, listenForExit, notAtExit } from './exit.ts';
import type { Membership } from './membership.ts';
import { bytesOf, type Outgoing, prepareJson, splitIntoAdds } from './outgoing.ts';
import { type Sending, UnsentRecordsError, unsent } from './sender.ts';
import type { AddHead } from './spool/entry.ts';
import { REFUSED, type Spool, WAITING } from './spool/folder.ts';
import { Names } from './spool/names.ts';
import { linesOf, type Replayer, stopsAll, warnOfSpool } from './spool/replay.ts';
import type { Scope } from './spool/scope.ts';

/** A batch that is this old goes to the spool, even though no request has failed. */
const MEMORY_MS = 10_000;
/** Between the keeper's rounds, so that small adds share a file. */
const KEEP_EVERY_MS = 1000;
const MAX_PAUSE_MS = 10_000;
/** Of each request in one of the sender's rounds. */
export const RETRIES = 2;

export interface Destination {
  readonly replayer: Replayer;
  readonly scope: Scope | undefined;
  send(records: readonly Outgoing[], sending: Sending): Promise<unknown>;
}

interface Batch {
  readonly name: string;
  readonly queuedMs: number;
  readonly membership: Membership;
  records: Outgoing[];
  bytes: number;
  /** Until a loop takes it, more records may join it. */
  isOpen: boolean;
  /** It may go to the spool while it is being sent. */
  keeping?: Promise<void>;
  readonly files: Set<string>;
  readonly done: () => void;
}

/** Records that the service has refused with one code, and the first reason. */
interface Refused {
  readonly records: Outgoing[];
  readonly why: RolloutStoreError;
}

export const idsOf = (records: readonly Outgoing[]): string[] => records.map(({ id }) => id);

export class Outbox {
  readonly spool: Spool;
  /** Why the last request failed. */
  trouble: unknown;
  readonly #destination: Destination;
  readonly #maxBytes: number;
  readonly #fail: (failure: UnsentRecordsError) => void;
  readonly #names = new Names();
  /** Other writers' entries are sent if they are older than this. Later ones have a writer of their own. */
  readonly #horizon = this.#names.next();
  readonly #batches = new Set<Batch>();
  /** The entries that this token may not send. */
  readonly #held = new Map<string, RolloutStoreError>();
  /** Of this writer's entries in the spool, so that a fence which one meets reaches the client. */
  readonly #owners = new Map<string, Membership>();
  readonly #told = new Set<string>();
  readonly #waiters = new Set<() => void>();
  #last: Batch | undefined;
  #bytes = 0;
  #failedRounds = 0;
  #diskFault: unknown;
  #isSpoolDue = true;
  #isSending = false;
  #isKeeping = false;
  #isStopped = false;
  #hasSpooled = false;
  #wake = (): void => {};

  constructor(destination: Destination, maxBytes: number, fail: (failure: UnsentRecordsError) => void) {
    this.spool = destination.replayer.spool;
    this.#destination = destination;
    this.#maxBytes = maxBytes;
    this.#fail = fail;
    listenForExit();
    void this.#sendAll();
  }

  /** Waits while memory is full, for the disk, or if that takes nothing, for a service that works. */
  async put(records: readonly Outgoing[], membership: Membership): Promise<void> {
    if (this.#isStuck()) return this.#fail(this.#lost(records));
    const last = this.#last;
    const batch = last?.isOpen && last.membership === membership ? last : this.#open(membership);
    for (const record of records) batch.records.push(record);
    batch.bytes += bytesOf(records);
    this.#bytes += bytesOf(records);
    atExit(this.#keepAtExit);
    if (!this.#isSending) void this.#sendAll();
    if (!this.#isKeeping) void this.#keepAll();
    this.#notify();
    await this.#until(() => this.#bytes <= this.#maxBytes || this.#isStuck());
  }

  /** Waits until so many rounds in a row have failed, and answers what is in the spool and not stored. */
  async close(rounds: number): Promise<UnsentRecordsError[]> {
    // The sender's pause lets the process end, and this must not.
    const alive = setInterval(() => {}, MAX_PAUSE_MS);
    this.#failedRounds = 0;
    this.#wake();
    await this.#until(
      () => !this.#isSending || this.#failedRounds >= (hasCode(this.trouble, 'OVERLOADED') ? rounds : 1),
    );
    this.#isStopped = true;
    this.#wake();
    await this.#until(() => !this.#isSending && !this.#isKeeping);
    clearInterval(alive);
    return this.#hasSpooled ? this.#spooled() : [];
  }

  #open(membership: Membership): Batch {
    let done = (): void => {};
    membership.track(new Promise<void>((resolve) => (done = resolve)));
    const place = { name: this.#names.next(), queuedMs: Date.now() };
    this.#last = { ...place, membership, records: [], bytes: 0, isOpen: true, files: new Set(), done };
    this.#batches.add(this.#last);
    return this.#last;
  }

  async #sendAll(): Promise<void> {
    this.#isSending = true;
    while (!this.#isStopped && (this.#isSpoolDue || this.#batches.size > 0)) {
      try {
        await (this.#isSpoolDue ? this.#sendSpool() : this.#sendOldest());
        this.#note(undefined);
      } catch (error) {
        this.#note(error);
        await this.#pause();
      }
    }
    this.#isSending = false;
    this.#notify();
  }

  #pause(): Promise<void> {
    const ms = Math.min(MAX_PAUSE_MS, 500 * 2 ** this.#failedRounds) * (0.5 + Math.random() / 2);
    return new Promise((resolve) => {
      this.#wake = resolve;
      if (this.#isStopped) resolve();
      // What is in memory holds the process, through the keeper. What is in the spool does not.
      else setTimeout(resolve, ms).unref();
    });
  }

  async #sendOldest(): Promise<void> {
    const [batch] = this.#batches;
    if (!batch) return;
    const { membership } = batch;
    batch.isOpen = false;
    if (this.#hasSpooled && membership.attempt === undefined) {
      // Any process may have sent its first add.
      const note = await this.spool.note<{ attempt: number }>(`${membership.key}.attempt`).catch(() => {});
      membership.attempt ??= note?.attempt;
    }
    const refused = new Map<string, Refused>();
    const skip = (record: Outgoing, why: RolloutStoreError): void => {
      const alike = refused.get(why.code) ?? { records: [], why };
      refused.set(why.code, alike);
      alike.records.push(record);
    };
    try {
      await this.#destination.send(batch.records, { membership, skip });
    } catch (error) {
      if (!(error instanceof UnsentRecordsError)) throw error;
      const ids = new Set(error.ids);
      const left = batch.records.filter(({ id }) => ids.has(id));
      if (stopsAll(error)) {
        await this.#setAside([...refused.values()], membership);
        batch.records = left;
        throw error.cause;
      }
      for (const record of left) skip(record, error.cause as RolloutStoreError);
    }
    const isSetAside = await this.#setAside([...refused.values()], membership);
    this.#release(batch);
    await batch.keeping;
    if (batch.files.size > 0 && membership.attempt !== undefined)
      await this.spool.pin(`${membership.key}.attempt`, { attempt: membership.attempt }).catch(() => {});
    // They may have the only copy of what was refused.
    for (const name of isSetAside ? batch.files : []) {
      this.#owners.delete(name);
      await this.spool.remove(name);
    }
  }

  /** Keeps refused records, never to be sent again. False if the disk did not take them. */
  async #setAside(refused: readonly Refused[], membership: Membership): Promise<boolean> {
    for (const { records, why } of refused) this.#fail(unsent(idsOf(records), why));
    try {
      for (const { records, why } of refused) {
        for (const [name, head, lines] of this.#entriesOf({ name: this.#names.next(), records, membership })) {
          await this.spool.write(name, head, lines, REFUSED);
          this.#hasSpooled = true;
          await this.spool.explain(name, why);
        }
      }
      return true;
    } catch (error) {
      warnOfSpool(`Refused records could not be kept in the spool ${this.spool.path}: ${messageOf(error)}`);
      return false;
    }
  }

  async #sendSpool(): Promise<void> {
    this.#isSpoolDue = false;
    try {
      for (const name of await this.spool.names()) {
        if (this.#isStopped) throw this.trouble ?? new RolloutStoreError('OVERLOADED', 'The writer was closed');
        if (this.#held.has(name) || !(name.includes(this.#names.maker) || name < this.#horizon)) continue;
        const refusal = await this.#destination.replayer.sendOrWarn(name);
        const owner = this.#owners.get(name);
        if (owner && refusal?.code === 'FENCED') owner.fence = refusal;
        this.#owners.delete(name);
        if (refusal && this.spool.isWaiting(name)) this.#held.set(name, refusal);
        this.#note(undefined);
      }
    } catch (error) {
      this.#isSpoolDue = true;
      throw error;
    }
  }

  async #keepAll(): Promise<void> {
    this.#isKeeping = true;
    for (let keptMs = -Infinity; this.#batches.size > 0; ) {
      const isUrgent = (): boolean => !this.#isSending || (this.#bytes > this.#maxBytes && !this.#diskFault);
      const isLate = (): boolean => {
        const [oldest] = this.#batches;
        return Boolean(this.trouble) || Date.now() - (oldest?.queuedMs ?? Infinity) > MEMORY_MS;
      };
      const isDue = (): boolean => isUrgent() || (isLate() && Date.now() - keptMs >= KEEP_EVERY_MS);
      // Nothing announces that a batch has aged.
      const ticks = setInterval(() => this.#notify(), KEEP_EVERY_MS / 4);
      // With neither a service nor a disk, waiting would never end.
      if (this.trouble && this.#diskFault) ticks.unref();
      await this.#until(() => this.#batches.size === 0 || isDue());
      clearInterval(ticks);
      await this.#keepRound();
      keptMs = Date.now();
    }
    this.#isKeeping = false;
    this.#notify();
  }

  async #keepRound(): Promise<void> {
    for (const batch of [...this.#batches]) {
      if (!this.#batches.has(batch)) continue;
      batch.keeping = this.#keep(batch);
      await batch.keeping;
      if (this.#diskFault) break;
    }
    if (!this.#diskFault) return;
    for (const batch of this.#batches) {
      // So that a rewind does not wait for as long as the outage lasts.
      if (this.trouble) batch.done();
      if (this.#isSending) continue;
      this.#fail(this.#lost(batch.records));
      this.#release(batch);
    }
  }

  async #keep(batch: Batch): Promise<void> {
    batch.isOpen = false;
    try {
      for (const [name, head, lines] of this.#entriesOf(batch)) {
        this.#owners.set(name, batch.membership);
        await this.spool.write(name, head, lines);
        batch.files.add(name);
        this.#hasSpooled = true;
      }
    } catch (error) {
      this.#diskFault = error;
      this.#tellOnce('disk', `Records for ${this.spool.store} wait in memory. ${this.#whyNotSpooled()}`);
      return this.#notify();
    }
    this.#diskFault = undefined;
    this.#isSpoolDue ||= this.#batches.has(batch);
    this.#release(batch);
    if (this.trouble)
      this.#tellOnce(
        'spool',
        `Records for ${this.spool.store} wait in the spool ${this.spool.path} until the service takes them. If this ` +
          `process ends first, run "rollout-store sync". The reason: ${messageOf(this.trouble)}`,
      );
  }

  /** It prints, since a process warning would come too late. */
  readonly #keepAtExit = (): void => {
    const { store, path } = this.spool;
    try {
      for (const batch of this.#batches) {
        for (const entry of this.#entriesOf(batch)) this.spool.writeSync(...entry);
        this.#release(batch);
      }
      console.error(
        `The process is ending, so records for ${store} wait in the spool ${path}; run "rollout-store sync"`,
      );
    } catch (error) {
      this.#diskFault = error;
      console.error(this.#lost([...this.#batches].flatMap(({ records }) => records)).message);
    }
  };

  #entriesOf({
    name,
    records,
    membership,
  }: Pick<Batch, 'name' | 'records' | 'membership'>): [string, AddHead, Buffer[]][] {
    const { key: member, attempt = null } = membership;
    const { scope } = this.#destination;
    const head = { kind: 'add', member, attempt, follows_rewind: false, creates: false, scope } as const;
    return splitIntoAdds(records).map((add, part) => [
      `${name}-${String(part).padStart(6, '0')}`,
      { ...head, records: add.length, own_ids: add.some(({ hasOwnId }) => hasOwnId) },
      add.map(({ line }) => line),
    ]);
  }

  #release(batch: Batch): void {
    if (this.#batches.delete(batch)) this.#bytes -= batch.bytes;
    if (this.#batches.size === 0) notAtExit(this.#keepAtExit);
    if (this.#last === batch) this.#last = undefined;
    batch.done();
    this.#notify();
  }

  async #spooled(): Promise<UnsentRecordsError[]> {
    const failures: UnsentRecordsError[] = [];
    for (const ending of [WAITING, REFUSED]) {
      for (const name of await this.spool.names(ending)) {
        if (!name.includes(this.#names.maker)) continue;
        const why = ending === WAITING ? (this.#held.get(name) ?? this.#trouble()) : await this.spool.why(name);
        const failure = await this.spool.read(name, ending).then(
          (entry) =>
            entry &&
            unsent(
              linesOf(entry.body).map((line) => prepareJson(line, name).id),
              why,
            ),
          // Its ids cannot be read, so it stands for them.
          (error) => unsent([name + ending], error),
        );
        if (failure) failures.push(failure);
      }
    }
    return failures;
  }

  /** Neither the service nor the disk takes anything, and memory is full. */
  #isStuck(): boolean {
    return Boolean(this.trouble && this.#diskFault) && this.#bytes > this.#maxBytes;
  }

  #trouble(): unknown {
    return this.trouble ?? new RolloutStoreError('OVERLOADED', 'They were not sent');
  }

  #lost(records: readonly Outgoing[]): UnsentRecordsError {
    const trouble = this.#trouble();
    const code = trouble instanceof RolloutStoreError ? trouble.code : 'INTERNAL';
    return unsent(idsOf(records), new RolloutStoreError(code, `${messageOf(trouble)}. ${this.#whyNotSpooled()}`));
  }

  #whyNotSpooled(): string {
    return `The spool ${this.spool.path} cannot be written (${messageOf(this.#diskFault)}); free some space, or set ROLLOUT_SPOOL_DIR`;
  }

  #tellOnce(topic: string, message: string): void {
    if (!this.#told.has(topic)) warnOfSpool(message);
    this.#told.add(topic);
  }

  #note(trouble: unknown): void {
    this.trouble = trouble;
    this.#failedRounds = trouble ? this.#failedRounds + 1 : 0;
    this.#notify();
  }

  #notify(): void {
    for (const waiter of this.#waiters) waiter();
    this.#waiters.clear();
  }

  async #until(holds: () => boolean): Promise<void> {
    while (!holds()) await new Promise<void>((resolve) => this.#waiters.add(resolve));
  }
}
