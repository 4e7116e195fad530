import type { RecordInput } from '../../../lib/record/plain.ts';
import type { Observation } from '../../../lib/shapes/store.ts';
import { atExit, notAtExit } from '../../typescript/exit.ts';
import { Membership } from '../../typescript/membership.ts';
import type { StoreClient } from '../../typescript/store-client.ts';
import { BackgroundWriter } from '../../typescript/writer.ts';
import { flushFully } from '../command.ts';
import { labelledByOthers } from './history.ts';

/** Answers that come within this time share an add. With a fast judge, an add for each would hold up the scan. */
const [GATHER_MS, MAX_GATHERED] = [500, 1000];

/**
 * Stores answers in the background, and in the spool during an outage. They go in the attempt in which their rollouts
 * were read, so after a rewind none lands on a new rollout of the same id.
 */
export class AnswerWriter {
  readonly #store: StoreClient;
  readonly #name: string;
  readonly #version: number;
  readonly #membership: Membership;
  readonly #writer: BackgroundWriter;
  readonly #gathered = new Set<RecordInput>();
  readonly #ticks = setInterval(() => this.#tick(), GATHER_MS).unref();
  #hasWritten = false;
  #hasUnseenExclusion = false;
  #isSending = false;
  #isFlushing = false;
  #fault: unknown;

  /** `name` is the metric's, and the rollouts were read at `version`. */
  constructor(store: StoreClient, name: string, { version, attempt }: Pick<Observation, 'version' | 'attempt'>) {
    this.#store = store;
    this.#name = name;
    this.#version = version;
    this.#membership = new Membership(attempt);
    this.#writer = new BackgroundWriter(store.remote, () => this.#membership);
    atExit(this.#handOverAll);
  }

  async add(annotation: RecordInput): Promise<void> {
    this.#hasWritten = true;
    if (this.#gathered.add(annotation).size >= MAX_GATHERED) await this.#send();
    if (this.#fault) throw this.#fault;
  }

  /** On return, every answer is visible. */
  async close(): Promise<void> {
    clearInterval(this.#ticks);
    await this.#send();
    notAtExit(this.#handOverAll);
    await this.#writer.close();
    if (this.#fault) throw this.#fault;
    if (this.#hasWritten) await flushFully(this.#store);
  }

  /** The latest annotation wins, so an answer is dropped if someone has labelled its rollout since that was read. */
  async #send(): Promise<void> {
    const due = [...this.#gathered];
    if (due.length === 0) return;
    const ids = due.map(({ rollout_id }) => rollout_id);
    // A store that is down cannot tell, and must not keep the answers from the spool.
    const labelled = await labelledByOthers(this.#store.remote.within(0), this.#name, ids, this.#version).catch(
      () => {},
    );
    await this.#handOver(due.filter((one) => this.#gathered.delete(one) && !labelled?.has(one.rollout_id)));
  }

  /** The writer has them before its first wait, and at an exit it puts them in the spool at once. */
  async #handOver(annotations: RecordInput[]): Promise<void> {
    if (annotations.length === 0) return;
    this.#hasUnseenExclusion ||= annotations.some(({ include_in_training }) => include_in_training === false);
    await this.#writer.add(annotations).catch((error) => {
      this.#fault = error;
    });
  }

  readonly #handOverAll = (): Promise<void> =>
    this.#handOver([...this.#gathered].filter((one) => this.#gathered.delete(one)));

  /** A trainer may read its next batch long before the scheduled flush. A flush that fails here is left to that. */
  async #tick(): Promise<void> {
    if (this.#isSending) return;
    this.#isSending = true;
    await this.#send();
    this.#isSending = false;
    if (!this.#hasUnseenExclusion || this.#isFlushing) return;
    [this.#hasUnseenExclusion, this.#isFlushing] = [false, true];
    await this.#membership.drain();
    const flush = this.#store.remote.within(1).post('/flush');
    await flush.catch(() => {});
    this.#isFlushing = false;
  }
}
