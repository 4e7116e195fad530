import { Names } from './spool/names.ts';

/**
 * A client's part in one attempt of a store. Records belong to the membership of the moment when they were handed over,
 * so those that are still queued at a `rejoin()` cannot slip into the next attempt.
 */
export class Membership {
  /** Unknown until the first add is answered. */
  attempt: number | undefined;
  /** The refusal that told of a later attempt. */
  fence: unknown;
  /** Stands for the attempt in the spool. */
  readonly key = new Names().next();
  readonly #sending = new Set<Promise<unknown>>();

  constructor(attempt?: number) {
    this.attempt = attempt;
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
    const membership = new Membership(attempt);
    this.#byStore.set(store, membership);
    return membership;
  }

  forget(store: string): void {
    this.#byStore.delete(store);
  }
}
