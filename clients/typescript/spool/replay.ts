// Sends a spool's entries. No lock is taken: each is safe to send twice, and a note settles what could differ.

import { hasCode, invalid, messageOf, RolloutStoreError } from '../../../lib/base/errors.ts';
import { JsonText } from '../../../lib/record/json/values.ts';
import type { Observation } from '../../../lib/shapes/store.ts';
import { Membership } from '../membership.ts';
import { type Outgoing, prepareJson } from '../outgoing.ts';
import type { Remote } from '../remote.ts';
import { type Sending, sendRecords, UnsentRecordsError } from '../sender.ts';
import { setTokenizer } from '../tokenizer.ts';
import { jsonBody } from '../transport.ts';
import type { AddHead, Entry, MemberHead, RewindHead } from './entry.ts';
import { ifCode, Spool } from './folder.ts';
import { msOf } from './names.ts';
import { type Plan, Rewinder } from './rewinds.ts';
import { requireWithin } from './scope.ts';

/** Nothing else would get through either, so the entries keep their order. */
export const stopsAll = (error: unknown): boolean =>
  !(error instanceof RolloutStoreError) || hasCode(error, 'OVERLOADED', 'INTERNAL', 'UNAUTHENTICATED');
/** Another token may send it, or the store may yet be made. Any other refusal is for good. */
const holdsOne = (error: unknown): boolean => hasCode(error, 'FORBIDDEN', 'NOT_FOUND');

export const warnOfSpool = (message: string): void => process.emitWarning(message, 'RolloutStoreSpoolWarning');

export interface Outcome {
  readonly sentRecords: number;
  /** Why the entry, or a part of it, stays. */
  readonly refusal?: RolloutStoreError;
}

export class Replayer {
  readonly spool: Spool;
  protected readonly remote: Remote;
  readonly #say: (message: string) => void;
  readonly #told = new Set<string>();

  constructor(remote: Remote, say = warnOfSpool) {
    this.spool = new Spool(remote.transport.url, remote.name);
    this.remote = remote;
    this.#say = say;
  }

  /** Throws if the service cannot be used. */
  async send(name: string): Promise<Outcome> {
    try {
      const entry = await this.spool.read(name);
      const outcome = entry && (await this.#send(name, entry));
      await this.spool.remove(name);
      return outcome ?? { sentRecords: 0 };
    } catch (thrown) {
      const error = thrown instanceof UnsentRecordsError ? thrown.cause : thrown;
      if (!(error instanceof RolloutStoreError))
        throw new RolloutStoreError('INTERNAL', `The spool ${this.spool.path} cannot be used: ${messageOf(error)}`);
      if (stopsAll(error)) throw error;
      const stays = holdsOne(error) || (await this.spool.setAside(name, error));
      return { sentRecords: 0, refusal: stays ? error : undefined };
    }
  }

  /** As `send`, with a warning of the first entry that stays for each kind of reason. */
  async sendOrWarn(name: string): Promise<RolloutStoreError | undefined> {
    const { refusal } = await this.send(name);
    if (!refusal) return undefined;
    this.warnOnce(
      refusal.code,
      `The store ${this.spool.store} did not take ${name}. It stays in the spool ${this.spool.path}, and ` +
        `"rollout-store sync" lists all that does. The reason: ${refusal.message}`,
    );
    return refusal;
  }

  warnOnce(topic: string, message: string): void {
    if (!this.#told.has(topic)) this.#say(message);
    this.#told.add(topic);
  }

  protected sendRecords(records: readonly Outgoing[], sending: Sending): Promise<unknown> {
    return sendRecords(this.remote, records, { conflicts: this.remote.conflicts, ...sending });
  }

  async #send(name: string, { head, body }: Entry): Promise<Outcome | undefined> {
    if (head.kind === 'add') return this.#add(name, head, body);
    if (head.kind === 'rewind') await this.#rewind(head);
    else if (head.kind === 'config') await this.#offerConfig(name, head, body);
    else await this.#offerTokenizer(body);
    return undefined;
  }

  async #offerTokenizer(file: Buffer): Promise<void> {
    await setTokenizer(this.remote, file).catch((error) => {
      if (stopsAll(error)) throw error;
      this.#say(`${this.spool.store} was not given the tokenizer, so the viewer may show ids: ${error.message}`);
    });
  }

  /** Only in its own attempt, or it would take the place of a later run's. */
  async #offerConfig(name: string, head: MemberHead, config: Buffer): Promise<void> {
    // It waits for its rewind, as records do. If that was refused, it has no attempt and goes.
    const attempt = await this.#attemptFor(name, head).catch(ifCode('INVALID_REQUEST'));
    if (attempt === undefined) return;
    const body = jsonBody({ merge_config: new JsonText(config.toString()), if_attempt: attempt ?? undefined });
    await this.remote.bytes({ method: 'PATCH', path: '', ...body }).catch((error) => {
      if (stopsAll(error)) throw error;
      this.#say(`${this.spool.store} was not given the trainer's arguments: ${error.message}`);
    });
  }

  async #rewind(head: RewindHead): Promise<void> {
    const { spool } = this;
    const planNote = `${head.member}.plan`;
    if (await spool.attemptOf(head.member)) return;
    const rewinder = new Rewinder(this.remote);
    let plan = await spool.note<Plan>(planNote);
    if (!plan) {
      plan = await rewinder.plan(head.targets);
      // Another process may have made this very rewind meanwhile, and then its plan is there.
      if ((await rewinder.isOvertaken(spool, head, plan)) && !(await spool.note(planNote)))
        throw new RolloutStoreError(
          'ALREADY_EXISTS',
          'A later run has begun in the store, and this rewind would hide it',
        );
      plan = spool.pin(planNote, plan);
    }
    spool.pin(`${head.member}.attempt`, { attempt: await rewinder.carryOut(plan, this.#say) });
  }

  /** Python spools its records unchecked. A bad one stays, as does one outside the entry's scope, and the others go. */
  async #add(name: string, head: AddHead, body: Buffer): Promise<Outcome> {
    // An append token may not create a store, but may well add to it.
    if (head.creates)
      await this.remote.transport
        .post('/rollouts', { name: this.spool.store })
        .catch(ifCode('ALREADY_EXISTS', 'FORBIDDEN'));
    const membership = new Membership((await this.#attemptFor(name, head)) ?? undefined);
    const [records, bad]: [Outgoing[], Buffer[]] = [[], []];
    let refusal: RolloutStoreError | undefined;
    for (const [at, line] of linesOf(body).entries()) {
      try {
        const record = { ...prepareJson(line.subarray(0, -1), at), hasOwnId: head.own_ids };
        if (head.scope) requireWithin(head.scope, this.spool.store, record);
        records.push(record);
      } catch (error) {
        if (!(error instanceof RolloutStoreError)) throw error;
        refusal ??= error;
        bad.push(line);
      }
    }
    await this.sendRecords(records, { membership });
    this.spool.noteAttempt(head.member, membership.attempt);
    if (refusal) this.spool.write(name, { ...head, records: bad.length }, bad, refusal);
    return { sentRecords: records.length, refusal };
  }

  async #attemptFor(name: string, { attempt, member, follows_rewind }: MemberHead): Promise<number | null> {
    if (attempt !== null) return attempt;
    // In this order, since the note is written before the rewind's file goes.
    const isBehindRewind = follows_rewind && this.spool.isWaiting(member);
    const note = await this.spool.attemptOf(member);
    if (note) return note.attempt;
    if (isBehindRewind)
      throw new RolloutStoreError('FORBIDDEN', 'They wait for their rewind, which needs a write token');
    if (follows_rewind) throw invalid('Their rewind was refused, so they would mix with another attempt');
    // Settled before the add, so that a late copy of it cannot land in a later attempt.
    return this.spool.noteAttempt(member, await this.#attemptWhenMade(name).catch(ifCode('FORBIDDEN'))) ?? null;
  }

  async #attemptWhenMade(name: string): Promise<number> {
    const { rewinds } = await this.remote.get<Observation>('/observe');
    let attempt = rewinds.findLastIndex(({ at = 0 }) => at <= msOf(name)) + 1;
    // The service dates a rewind by its arrival. One that waited in this spool counts from when it was asked for.
    for (const rewind of await this.spool.names('.plan')) {
      if (rewind < name) attempt = Math.max(attempt, (await this.spool.attemptOf(rewind))?.attempt ?? 0);
    }
    return Math.min(attempt, rewinds.length);
  }
}

/** Each with its line feed. */
export function linesOf(body: Buffer): Buffer[] {
  const lines: Buffer[] = [];
  for (let start = 0, end = body.indexOf('\n'); end >= 0; start = end + 1, end = body.indexOf('\n', start))
    lines.push(body.subarray(start, end + 1));
  return lines;
}
