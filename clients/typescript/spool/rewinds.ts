// A rewind that a trainer asked for before the store could be looked at. Only Python spools one, and either client sends it.

import { invalid } from '../../../lib/base/errors.ts';
import type { RecordList, Rollout, RolloutList, RolloutOptions } from '../../../lib/shapes/reads.ts';
import { type Observation, REWIND_ROLLOUTS, type RewindResult } from '../../../lib/shapes/store.ts';
import type { RewindTarget } from '../hiding.ts';
import { Remote } from '../remote.ts';
import type { RewindHead, Target } from './entry.ts';
import { ifCode, Spool } from './folder.ts';
import { msOf } from './names.ts';

/** Allows for the clocks of this machine and of the service. */
const MARGIN_MS = 60_000;

/** What the first of some targets that the store has comes to. With no `body`, the attempt `ends` goes on. */
export interface Plan {
  readonly ends: number;
  readonly body?: RewindTarget;
  readonly undo?: string;
}

export class Rewinder {
  readonly #remote: Remote;

  constructor(remote: Remote) {
    this.#remote = remote;
  }

  async plan(targets: readonly Target[]): Promise<Plan> {
    const info = await this.#remote.standing().catch(ifCode('NOT_FOUND'));
    // It is created with its first rollouts.
    if (!info) return { ends: 0 };
    for (const target of targets) {
      if (target.step === undefined) return this.#planStart(info.attempt, target.keep);
      const attempt = await this.#attemptOf(info.attempt, target);
      if (attempt !== undefined) return { ends: info.attempt, body: { step: target.step, attempt } };
    }
    throw invalid('The store has no attempt that this rewind could go back to');
  }

  /** Answers the attempt to write in. Any number of processes may do this with one plan. */
  async carryOut({ ends, body, undo = '--undo' }: Plan, say: (message: string) => void): Promise<number> {
    if (!body) return ends;
    const { attempt, hidden_rows, restored_rows } = await this.#rewind({ ...body, if_attempt: ends });
    const why =
      'step' in body
        ? `resumes attempt ${body.attempt} at step ${body.step}`
        : 'starts from step 0 in a store that was used';
    if (hidden_rows + restored_rows > 0)
      say(
        `A run ${why}. So ${this.#remote.name} begins attempt ${attempt}, which hides ${hidden_rows} records and shows ` +
          `${restored_rows} again. To undo that, stop the run, and run: rollout-store rewind ${this.#remote.name} ${undo}`,
      );
    return attempt;
  }

  /** Whether the attempt that the plan ends began after the rewind was asked for, and so belongs to a later run. */
  async isOvertaken(spool: Spool, { member, targets }: RewindHead, { ends, body }: Plan): Promise<boolean> {
    if (!body) return false;
    // What came through a spool is dated by its arrival, so the spool's notes know better.
    for (const other of await spool.names('.attempt')) {
      if ((await spool.attemptOf(other))?.attempt === ends) return other > member;
    }
    const [last, askedMs] = [(await this.#rewinds()).at(-1), msOf(member) + MARGIN_MS];
    if ((last?.at ?? 0) > askedMs) return true;
    // A run that finds the store empty makes no rewind, so only its first record dates it.
    const query = { columns: ['rollout_id', 'created_at'], limit: 1, consistent: true };
    const [first] = (await this.#remote.page<RecordList>('records', query)).records;
    if (!first || (first.position ?? 0) < (last?.version ?? 0)) return false;
    if (targets.some(({ keep }) => keep && first.rollout_id?.includes(keep))) return false;
    return new Date(first.created_at ?? 0).getTime() > askedMs;
  }

  async #planStart(ends: number, keep: string | undefined): Promise<Plan> {
    const everything = { ends, body: { to: 0 } };
    if ((await this.#rewind({ to: 0, dry_run: true })).hidden_rows === 0) return { ends };
    if (keep === undefined) return everything;
    const rollout_ids: string[] = [];
    let firstKept: number | undefined;
    const query: RolloutOptions = { columns: ['step'] };
    for await (const rows of this.#remote.pages<Rollout>('trajectories', query)) {
      for (const { rollout_id, position } of rows) {
        if (rollout_id.includes(keep)) firstKept ??= position;
        else rollout_ids.push(rollout_id);
      }
      if (rollout_ids.length > REWIND_ROLLOUTS) return everything;
    }
    if (rollout_ids.length === 0) return { ends };
    // The version just before the rewind has the kept rollouts too, mixed with the earlier run's.
    return { ends, body: { rollout_ids }, undo: firstKept === undefined ? '--undo' : `--to ${firstKept}` };
  }

  async #attemptOf(current: number, { attempt, group, reached, back = 0, like }: Target): Promise<number | undefined> {
    // An attempt that is yet to come was saved of an earlier store of this name.
    if (attempt !== undefined) return attempt <= current ? attempt : undefined;
    if (like) {
      const fresh = await new Rewinder(new Remote(this.#remote.transport, like.store)).plan(like.targets);
      // If that rewind has been made by now, only its own plan tells.
      const { ends, body } =
        (await new Spool(this.#remote.transport.url, like.store).note<Plan>(`${like.member}.plan`)) ?? fresh;
      return Math.max(0, current - ends + ((body && 'step' in body ? body.attempt : undefined) ?? ends));
    }
    if (group === undefined && reached === undefined) return Math.max(0, current - back);
    const [rewinds, attempts] = [await this.#rewinds(), [...Array(current + 1).keys()]];
    const where = group === undefined ? { step: { gte: reached } } : { group_id: group };
    for (const one of group === undefined ? attempts.reverse() : attempts) {
      const version = one < current ? { as_of: rewinds[one]?.version } : { consistent: true };
      const query = { where, columns: ['step'], limit: 1, ...version };
      if ((await this.#remote.page<RolloutList>('trajectories', query)).rollouts.length > 0) return one;
    }
    return undefined;
  }

  async #rewinds(): Promise<Observation['rewinds']> {
    return (await this.#remote.get<Observation>('/observe')).rewinds;
  }

  #rewind(body: object): Promise<RewindResult> {
    return this.#remote.post('/rewind', body);
  }
}
