// Processes that would do the same work on a store, only for all but one to lose the commit, share it by a lease. A lease
// only saves work: the manifest still decides every commit.

import { leaseKey } from '../../format/keys.ts';
import type { Tagged } from '../../storage/object-store.ts';
import type { Store } from '../state/runtime.ts';

/** One process's hold on a named lease, or its try for it. */
export class Lease {
  readonly #store: Store;
  readonly #key: string;
  readonly #holder: string;
  readonly #termMs: number;
  #etag: Promise<string | undefined> = Promise.resolve(undefined);

  /** A lease that has not been renewed for `termMs` is free, since its holder may be dead. */
  constructor(store: Store, name: string, termMs: number) {
    this.#store = store;
    this.#key = leaseKey(store.storeId, name);
    this.#holder = store.randomId();
    this.#termMs = termMs;
  }

  read(): Promise<Tagged | undefined> {
    return this.#store.objects.getTagged(this.#key);
  }

  /** False if another holds it. A lease that was taken for an earlier `round` is over, and needs no release. */
  async take(found: Tagged | undefined, round = 0): Promise<boolean> {
    const nowMs = this.#store.clock.nowMs();
    const [owner, renewedMs, itsRound = 0] = new TextDecoder().decode(found?.body).split(' ');
    const isLive = Math.abs(nowMs - Number(renewedMs)) < this.#termMs && Number(itsRound) >= round;
    // Its own, if a write landed and its retry was refused.
    if (isLive && owner !== this.#holder) return false;
    this.#etag = this.#write(found?.etag, nowMs, round);
    return (await this.#etag) !== undefined;
  }

  /** It never fails: the work goes on even if the lease has been taken over. */
  async renew(renewedMs = this.#store.clock.nowMs()): Promise<void> {
    this.#etag = this.#etag.then((held) => held && this.#write(held, renewedMs).catch(() => held));
    await this.#etag;
  }

  release(): Promise<void> {
    return this.renew(0);
  }

  #write(etag: string | undefined, renewedMs: number, round = 0): Promise<string | undefined> {
    return this.#store.objects.swap(this.#key, Buffer.from(`${this.#holder} ${renewedMs} ${round}`), etag);
  }
}
