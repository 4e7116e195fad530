import { MIB } from '../../../lib/base/limits.ts';
import { groupBy } from '../../../lib/base/lists.ts';
import type { RolloutRecord } from '../../../lib/record/plain.ts';
import { MESSAGE_COLUMNS } from '../../../lib/shapes/message.ts';
import type { StoreClient } from '../../typescript/store-client.ts';
import { inOrder } from './history.ts';

const MAX_ROLLOUTS = 250;
const MAX_CHARS = 32 * MIB;

/** Reads as many rollouts at a time as fit in memory. They differ a thousandfold in size, so that number adapts. */
export class Transcripts {
  readonly #store: StoreClient;
  readonly #version: number;
  #atOnce = MAX_ROLLOUTS;

  constructor(store: StoreClient, version: number) {
    this.#store = store;
    this.#version = version;
  }

  /** The records, but for graders', of the first few of these rollouts. It reads at least one. */
  async readSome(ids: readonly string[]): Promise<RolloutRecord[][]> {
    const some = ids.slice(0, this.#atOnce);
    const filters = { rollout_id: { in: some }, role: { ne: 'grader' } };
    const records: RolloutRecord[] = [];
    let chars = 0;
    for await (const record of this.#store.records({ filters, columns: MESSAGE_COLUMNS, as_of: this.#version })) {
      records.push(record);
      chars += JSON.stringify(record, (_, value) => (typeof value === 'bigint' ? String(value) : value)).length;
      if (chars <= MAX_CHARS || some.length === 1) continue;
      this.#atOnce = Math.ceil(some.length / 4);
      return this.readSome(ids);
    }
    const fitting = Math.floor((some.length * MAX_CHARS) / 2 / (chars + 1));
    this.#atOnce = Math.max(1, Math.min(MAX_ROLLOUTS, 2 * this.#atOnce, fitting));
    const byRollout = groupBy(records, ({ rollout_id }) => rollout_id);
    return some.map((id) => inOrder(byRollout.get(id)));
  }
}
