import type { RecordInput } from '../../../lib/record/plain.ts';
import { atExit, notAtExit } from '../../typescript/exit.ts';
import { Membership } from '../../typescript/membership.ts';
import type { StoreClient } from '../../typescript/store-client.ts';
import { BackgroundWriter } from '../../typescript/writer.ts';
import { flushFully } from '../command.ts';

/** Answers that come within this time share an add. With a fast judge, an add for each would hold up the scan. */
const [GATHER_MS, MAX_GATHERED] = [500, 1000];

/**
 * Stores answers in the background, and in the spool during an outage. They go in the attempt in which their rollouts
 * were read, so after a rewind none lands on a new rollout of the same id.
 */
export class AnswerWriter {
  readonly #store: StoreClient;
  readonly #membership: Membership;
  readonly #writer: BackgroundWriter;
  readonly #gathered: RecordInput[] = [];
  readonly #ticks = setInterval(() => this.#tick(), GATHER_MS).unref();
  #hasWritten = false;
  #hasUnseenExclusion = false;
  #isFlushing = false;
  #fault: unknown;

  constructor(store: StoreClient, attempt: number) {
    this.#store = store;
    this.#membership = new Membership(attempt);
    this.#writer = new BackgroundWriter(store.remote, () => this.#membership);
    atExit(this.#handOver);
  }

  async add(annotation: RecordInput): Promise<void> {
    this.#hasWritten = true;
    this.#hasUnseenExclusion ||= annotation.include_in_training === false;
    if (this.#gathered.push(annotation) >= MAX_GATHERED) await this.#handOver();
    if (this.#fault) throw this.#fault;
  }

  /** On return, every answer is visible. */
  async close(): Promise<void> {
    clearInterval(this.#ticks);
    notAtExit(this.#handOver);
    await this.#handOver();
    await this.#writer.close();
    if (this.#fault) throw this.#fault;
    if (this.#hasWritten) await flushFully(this.#store);
  }

  /** The writer has them before its first wait, and at an exit it puts them in the spool at once. */
  readonly #handOver = (): Promise<unknown> =>
    this.#writer.add(this.#gathered.splice(0)).catch((error) => {
      this.#fault = error;
    });

  /** A trainer may read its next batch long before the scheduled flush. A flush that fails here is left to that. */
  async #tick(): Promise<void> {
    void this.#handOver();
    if (!this.#hasUnseenExclusion || this.#isFlushing) return;
    [this.#hasUnseenExclusion, this.#isFlushing] = [false, true];
    await this.#membership.drain();
    const flush = this.#store.remote.within(1).post('/flush');
    await flush.catch(() => {});
    this.#isFlushing = false;
  }
}
