import { hasCode, messageOf, quote } from '../../../lib/base/errors.ts';
import type { StatsRow, Where } from '../../../lib/shapes/reads.ts';
import type { StoreClient } from '../../typescript/store-client.ts';
import { type Alert, conditionAlert, type Duration, stalledAlert } from './alert.ts';
import { type Condition, readingsOf } from './condition.ts';
import { Onsets } from './onsets.ts';

export interface WatchOptions {
  readonly when?: readonly Condition[];
  readonly where?: Where;
  readonly stalled?: Duration;
}

/** Each look answers what is new since the last. It only reads. */
export class Watcher {
  readonly #store: StoreClient;
  readonly #options: WatchOptions;
  readonly #warn: (message: string) => void;
  readonly #onsets = new Map<Condition, Onsets>();
  #curve: { version: number; attempt: number; rows: StatsRow[] } | undefined;
  /** When a rollout last came, and the position from which the next is looked for. */
  #arrival: { atMs: number; from: number; isTold: boolean } | undefined;
  #isDown = false;

  constructor(store: StoreClient, options: WatchOptions, warn: (message: string) => void) {
    this.#store = store;
    this.#options = options;
    this.#warn = warn;
  }

  /** After the first, a look outlasts an outage of the service. */
  async look(nowMs: number): Promise<Alert[]> {
    const alerts: Alert[] = [];
    try {
      const { version, attempt } = await this.#store.remote.standing();
      await this.#noteArrivals(version, nowMs);
      alerts.push(...(await this.#conditions(version, attempt, nowMs)));
      if (this.#isDown) this.#warn('The store answers again.');
      this.#isDown = false;
    } catch (error) {
      if (!this.#curve || !hasCode(error, 'OVERLOADED', 'INTERNAL')) throw error;
      if (!this.#isDown) this.#warn(`${messageOf(error)}. Trying again until it works.`);
      this.#isDown = true;
    }
    const { stalled } = this.#options;
    if (stalled && this.#arrival && this.#isOverdue(nowMs)) {
      this.#arrival.isTold = true;
      alerts.push(stalledAlert(this.#store.name, stalled, this.#isDown));
    }
    return alerts;
  }

  async #conditions(version: number, attempt: number, nowMs: number): Promise<Alert[]> {
    const { when = [], where } = this.#options;
    const earlier = this.#curve;
    const isCurrent = earlier?.version === version || when.length === 0;
    const rows = isCurrent ? (earlier?.rows ?? []) : await this.#store.stats({ where });
    // The steps after a rewind are new ones.
    if (earlier?.attempt !== attempt) this.#onsets.clear();
    this.#curve = { version, attempt, rows };
    return when.flatMap((condition) => {
      const [readings, onsets] = [readingsOf(condition, rows), this.#onsets.get(condition) ?? new Onsets()];
      if (!earlier && readings.length === 0) this.#warn(`No step has the values for ${quote(condition.text)} yet.`);
      this.#onsets.set(condition, onsets);
      return onsets.next(readings, nowMs).map((reading) => conditionAlert(this.#store.name, condition, reading));
    });
  }

  /** A label or a late grade is no new rollout. One that is only waiting for a flush is. */
  async #noteArrivals(version: number, nowMs: number): Promise<void> {
    const { stalled, where } = this.#options;
    if (!stalled) return;
    this.#arrival ??= { atMs: nowMs, from: version, isTold: false };
    const consistent = this.#isOverdue(nowMs);
    const page = await this.#store.listRollouts({
      where,
      from: this.#arrival.from,
      limit: 1,
      columns: ['step'],
      consistent,
    });
    if (page.rollouts.length > 0) this.#arrival = { atMs: nowMs, from: page.version, isTold: false };
  }

  #isOverdue(nowMs: number): boolean {
    const { atMs = nowMs, isTold = false } = this.#arrival ?? {};
    return !isTold && nowMs - atMs >= (this.#options.stalled?.ms ?? Infinity);
  }
}
