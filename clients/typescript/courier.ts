// Takes a writer's batches to the service or to the spool, and accounts for those that are not stored. The outbox says when.

import { messageOf, RolloutStoreError } from '../../lib/base/errors.ts';
import type { Membership } from './membership.ts';
import { idsOf, type Outgoing, prepareJson, splitIntoAdds } from './outgoing.ts';
import { FencedError, UnsentRecordsError, unsent } from './sender.ts';
import { REFUSED, WAITING } from './spool/folder.ts';
import { Names } from './spool/names.ts';
import { linesOf, Replayer, stopsAll, warnOfSpool } from './spool/replay.ts';

export interface Batch {
  /** Its place in the spool. */
  readonly name: string;
  readonly membership: Membership;
  records: Outgoing[];
  /** Its entries there, once it has any. */
  readonly files: Set<string>;
}

export class Courier extends Replayer {
  readonly #names = new Names();
  /** Other writers' entries are sent if they are older than this. Later ones have a writer of their own. */
  readonly #horizon = this.#names.next();
  /** The entries that this token may not send. */
  readonly #held = new Map<string, RolloutStoreError>();
  /** Of this writer's entries in the spool, so that a fence which one meets reaches the client. */
  readonly #owners = new Map<string, Membership>();
  readonly #failures: UnsentRecordsError[] = [];

  newBatch(membership: Membership): Batch {
    return { name: this.#names.next(), membership, records: [], files: new Set() };
  }

  /** If the service cannot be used it throws, and the batch has what is left. After `release` nobody may keep it. */
  async deliver(batch: Batch, release: () => void): Promise<void> {
    const { membership, files } = batch;
    // Any process may have sent its first add.
    if (membership.attempt === undefined) {
      const note = await this.spool.attemptOf(membership.key).catch(() => {});
      membership.attempt ??= note?.attempt ?? undefined;
    }
    const refused = new Map<Outgoing, RolloutStoreError>();
    try {
      await this.sendRecords(batch.records, { membership, skip: (record, why) => refused.set(record, why) });
    } catch (error) {
      if (!(error instanceof UnsentRecordsError)) throw error;
      const ids = new Set(error.ids);
      const left = batch.records.filter(({ id }) => ids.has(id));
      if (stopsAll(error)) {
        this.#setAside(batch, refused);
        batch.records = left;
        throw error.cause;
      }
      for (const record of left) refused.set(record, error.cause as RolloutStoreError);
    }
    this.#setAside(batch, refused);
    release();
    if (files.size > 0) this.spool.noteAttempt(membership.key, membership.attempt);
    for (const name of files) {
      this.#owners.delete(name);
      await this.spool.remove(name);
    }
  }

  /** Throws if the service cannot be used. */
  async sendSpool(onProgress: () => void): Promise<void> {
    for (const name of await this.spool.names()) {
      if (this.#held.has(name) || !(name.includes(this.#names.maker) || name < this.#horizon)) continue;
      const refusal = await this.sendOrWarn(name);
      const owner = this.#owners.get(name);
      if (owner && refusal?.code === 'FENCED') owner.fence = refusal;
      this.#owners.delete(name);
      if (refusal && this.spool.isWaiting(name)) this.#held.set(name, refusal);
      onProgress();
    }
  }

  /** Throws if the disk does not take it. Given a reason, the records are never sent again. */
  keep({ name, records, membership, files }: Batch, why?: RolloutStoreError): void {
    const { key: member, attempt = null } = membership;
    const { scope } = this.remote.transport;
    const head = { kind: 'add', member, attempt, follows_rewind: false, creates: false, scope } as const;
    for (const [part, add] of splitIntoAdds(records).entries()) {
      const file = `${name}-${String(part).padStart(6, '0')}`;
      const lines = add.map(({ line }) => line);
      this.spool.write(file, { ...head, records: add.length, own_ids: add.some((one) => one.hasOwnId) }, lines, why);
      files.add(file);
      if (!why) this.#owners.set(file, membership);
    }
  }

  fail(failure: UnsentRecordsError): void {
    this.#failures.push(failure);
    // Said now as well, since close() may be days away, or never come.
    process.emitWarning(failure.message, 'RolloutStoreUnsentWarning');
  }

  /** Names every record that is not stored, if there is any. `trouble` is why the last request failed. */
  async account(trouble: unknown): Promise<UnsentRecordsError | undefined> {
    const spooled: UnsentRecordsError[] = [];
    for (const ending of [WAITING, REFUSED]) {
      for (const name of await this.spool.names(ending)) {
        if (!name.includes(this.#names.maker)) continue;
        const waits = this.#held.get(name) ?? trouble ?? new RolloutStoreError('OVERLOADED', 'They were not sent');
        try {
          const entry = await this.spool.read(name, ending);
          const ids = entry && linesOf(entry.body).map((line) => prepareJson(line, name).id);
          if (ids) spooled.push(unsent(ids, ending === WAITING ? waits : await this.spool.why(name)));
        } catch (error) {
          // Its ids cannot be read, so it stands for them.
          spooled.push(unsent([name + ending], error));
        }
      }
    }
    const failures = [...spooled, ...this.#failures];
    // Sending again cures the other failures, so a fence is what the caller must hear of.
    const chief = failures.find((failure) => failure instanceof FencedError) ?? failures[0];
    const ids = [...new Set(failures.flatMap(({ ids }) => ids))];
    return chief && unsent(ids, chief.cause, { spool: spooled.length > 0 ? this.spool : undefined });
  }

  /** An entry for each code, with the first reason. */
  #setAside({ membership, files }: Batch, refused: ReadonlyMap<Outgoing, RolloutStoreError>): void {
    for (const code of new Set([...refused.values()].map(({ code }) => code))) {
      const records = [...refused.keys()].filter((record) => refused.get(record)?.code === code);
      const why = refused.get(records[0] as Outgoing);
      this.fail(unsent(idsOf(records), why));
      try {
        this.keep({ ...this.newBatch(membership), records }, why);
      } catch (error) {
        warnOfSpool(`Refused records could not be kept in the spool ${this.spool.path}: ${messageOf(error)}`);
        // Those have the only copy, and so must stay.
        files.clear();
      }
    }
  }
}
