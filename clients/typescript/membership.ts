import { Names } from './spool/names.ts';

/**
 * A client's part in one attempt of a store. Records belong to the membership of the moment when they were handed over,
 * so those that are still queued at a `rejoin()` cannot slip into the next attempt.
 */
export class Membership {
  /** Unknown until the first add is answered. */
  attempt: number | undefined;
  /** The refusal that told of a later attempt. Nothing is sent after it: a grade may be meant for a refused rollout. */
  fence: unknown;
  /** Stands for the attempt in the spool. */
  readonly key = new Names().next();
  readonly #sending = new Set<Promise<unknown>>();
  #store: string | undefined;

  /** Given the store's name, it warns once if the store is in a later attempt. */
  constructor(attempt?: number, store?: string) {
    this.attempt = attempt;
    this.#store = store;
  }

  /** Takes the attempt in the reply to an add. */
  hear(current: number): void {
    this.attempt ??= current;
    if (current <= this.attempt || !this.#store) return;
    process.emitWarning(
      `${this.#store} is in attempt ${current}, and this client holds attempt ${this.attempt}, so its grades go to the ` +
        `rollouts of attempt ${this.attempt}. To grade the resumed run, call rejoin().`,
      'RolloutStoreFencedWarning',
    );
    this.#store = undefined;
  }

  track<T>(sending: Promise<T>): Promise<T> {
    this.#sending.add(sending);
    return sending.finally(() => this.#sending.delete(sending));
  }

  /** Waits until all that was handed over so far is acknowledged, is in the spool or has failed. */
  async drain(): Promise<void> {
    await Promise.allSettled(this.#sending);
  }
}
