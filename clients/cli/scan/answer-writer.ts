import type { RecordInput } from '../../../lib/record/plain.ts';
import { Membership } from '../../typescript/membership.ts';
import type { StoreClient } from '../../typescript/store-client.ts';
import { BackgroundWriter } from '../../typescript/writer.ts';
import { flushFully } from '../command.ts';

const FLUSH_EVERY_MS = 1000;

/**
 * Stores answers in the background, and in the spool during an outage. They go in the attempt in which their rollouts
 * were read, so after a rewind none lands on a new rollout of the same id.
 */
export class AnswerWriter {
  readonly #store: StoreClient;
  readonly #membership: Membership;
  readonly #writer: BackgroundWriter;
  readonly #ticks = setInterval(() => this.#showExclusions(), FLUSH_EVERY_MS).unref();
  #hasWritten = false;
  #hasUnseenExclusion = false;
  #flushing: Promise<unknown> | undefined;

  constructor(store: StoreClient, attempt: number) {
    this.#store = store;
    this.#membership = new Membership(attempt);
    this.#writer = new BackgroundWriter(store.remote, () => this.#membership);
  }

  async add(annotation: RecordInput): Promise<void> {
    this.#hasWritten = true;
    await this.#writer.add([annotation]);
    this.#hasUnseenExclusion ||= annotation.include_in_training === false;
  }

  /** On return, every answer is visible. */
  async close(): Promise<void> {
    clearInterval(this.#ticks);
    await this.#writer.close();
    if (this.#hasWritten) await flushFully(this.#store);
  }

  /** A trainer may read its next batch long before the scheduled flush. What fails here is left to `close`. */
  #showExclusions(): void {
    if (!this.#hasUnseenExclusion || this.#flushing) return;
    this.#hasUnseenExclusion = false;
    this.#flushing = this.#membership
      .drain()
      .then(() => this.#store.remote.within(1).post('/flush'))
      .catch(() => {})
      .finally(() => {
        this.#flushing = undefined;
      });
  }
}
