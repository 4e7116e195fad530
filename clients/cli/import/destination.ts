import { MIB } from '../../../lib/base/limits.ts';
import type { Observation } from '../../../lib/shapes/store.ts';
import type { RolloutClient } from '../../typescript/client.ts';
import { bytesOf } from '../../typescript/outgoing.ts';
import { sendRecords } from '../../typescript/sender.ts';
import type { StoreClient } from '../../typescript/store-client.ts';
import { flushFully } from '../command.ts';
import type { Part } from './part.ts';
import type { Report } from './report.ts';
import { missingFrom } from './stored.ts';

/** Under the client's target for an add, so that a batch mostly goes as one. */
const BATCH_BYTES = 7 * MIB;
/** Past this, a batch is cut between the parts of one rollout too. */
const MAX_BATCH_BYTES = 120 * MIB;

/** Sends one batch while the next is read, so two at most are in memory, and they arrive in order. */
export class Destination {
  readonly #client: RolloutClient;
  readonly #store: StoreClient;
  readonly #counts: Report['counts'];
  /** The first record of each part. Several files may give the same one, as prime-rl's `all` and `effective` do. */
  readonly #taken = new Set<string>();
  readonly #changed = new Set<string>();
  #batch: Part[] = [];
  #bytes = 0;
  #sent = 0;
  #sending: Promise<unknown> = Promise.resolve();
  #before: Observation | undefined;

  constructor(client: RolloutClient, name: string, counts: Report['counts']) {
    this.#client = client;
    this.#store = client.store(name);
    this.#counts = counts;
  }

  async add(part: Part): Promise<void> {
    const key = part.records[0]?.id as string;
    if (this.#taken.has(key)) return;
    if (part.origin) this.#taken.add(key);
    if (this.#bytes >= (part.id === this.#batch.at(-1)?.id ? MAX_BATCH_BYTES : BATCH_BYTES)) await this.#send();
    this.#batch.push(part);
    this.#bytes += bytesOf(part.records);
  }

  /** Makes everything visible, and adds to the counts. */
  async finish(): Promise<void> {
    if (this.#batch.length > 0) await this.#send();
    await this.#sending;
    if (!this.#before) return;
    const after = await this.#flushAndObserve();
    // The store's counts take in other writers too.
    this.#counts.new_records += Math.min(after.version - this.#before.version, this.#sent);
    this.#counts.conflicting_records += after.conflicting_rows - this.#before.conflicting_rows;
    this.#counts.changed_rollouts += this.#changed.size;
  }

  async #send(): Promise<void> {
    await this.#sending;
    // Only now, so that a file with nothing to import leaves no empty store behind.
    if (!this.#before) {
      await this.#client.createStore(this.#store.name, { existOk: true });
      this.#before = await this.#flushAndObserve();
    }
    this.#sending = this.#sendMissing(this.#batch);
    // The next wait throws it. Until then it must not count as unhandled.
    this.#sending.catch(() => {});
    [this.#batch, this.#bytes] = [[], 0];
  }

  async #sendMissing(parts: readonly Part[]): Promise<void> {
    const missing = this.#before?.row_count ? await missingFrom(this.#store, parts, this.#changed) : parts;
    const records = missing.flatMap(({ records }) => records);
    this.#sent += records.length;
    // With no attempt: the files say what is current, and the imports of two ranks must not fence each other.
    await sendRecords(this.#store.remote, records, {});
  }

  async #flushAndObserve(): Promise<Observation> {
    await flushFully(this.#store);
    return this.#store.observe();
  }
}
