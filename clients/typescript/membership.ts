import { warnOfLaterAttempt } from './conflict.ts';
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
  #onBehind: ((held: number, current: number) => void) | undefined;

  /** `onBehind` is called once at most. */
  constructor(attempt?: number, onBehind?: (held: number, current: number) => void) {
    this.attempt = attempt;
    this.#onBehind = onBehind;
  }

  /** Takes the attempt in the reply to an add. */
  hear(current: number): void {
    this.attempt ??= current;
    if (current <= this.attempt) return;
    this.#onBehind?.(this.attempt, current);
    this.#onBehind = undefined;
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

/** One for each store's name, whichever handle is used. */
export class Memberships {
  readonly #byStore = new Map<string, Membership>();

  of(store: string): Membership {
    return this.#byStore.get(store) ?? this.join(store, undefined);
  }

  join(store: string, attempt: number | undefined): Membership {
    const membership = new Membership(attempt, (held, current) => warnOfLaterAttempt(store, held, current));
    this.#byStore.set(store, membership);
    return membership;
  }

  forget(store: string): void {
    this.#byStore.delete(store);
  }
}
