// A seal sets records aside long after their add was acknowledged: those that differ from the one stored under their id,
// and those that raced a rewind. So a client remembers its writes, and asks the service what became of them.

import { hasCode, messageOf } from '../../lib/base/errors.ts';
import { WRITES_AT_ONCE, type WritesResult } from '../../lib/shapes/store.ts';
import type { Transport } from './transport.ts';

/** Each check has the service list the WAL. */
const CHECK_EVERY_MS = 60_000;
/** Remembered while nothing seals them. */
const MAX_WRITES = 100_000;

interface Remote {
  readonly name: string;
  readonly transport: Transport;
  within(retries: number): Remote;
  post<Reply>(path: string, body?: object): Promise<Reply>;
}

export class ConflictWatch {
  readonly #remote: Remote;
  /** Oldest first. Of several checks that ask about a write, the one that takes it out tells. */
  readonly #tokens = new Set<string>();
  #checkedMs = Date.now();

  constructor(remote: Remote) {
    this.#remote = remote;
  }

  /** Now and then it also starts a check, which it does not wait for. */
  watch(writeToken: string): void {
    if (this.#tokens.size < MAX_WRITES) this.#tokens.add(writeToken);
    if (Date.now() - this.#checkedMs >= CHECK_EVERY_MS) void this.check();
  }

  /**
   * Reports on the writes that are sealed by now. It never fails: what it cannot learn waits for the next check.
   * A writer's last check has no next one, and so warns of that.
   */
  async check({ isLast = false, seals = false } = {}): Promise<void> {
    this.#checkedMs = Date.now();
    const tokens = [...this.#tokens];
    // The records are safe whatever happens here, so nobody should wait long for it.
    const remote = this.#remote.within(1);
    // An append token may not flush.
    if (seals && tokens.length > 0) await remote.post('/flush').catch(() => {});
    await this.#askAbout(remote, tokens).catch((error) => {
      const message = `Could not ask ${remote.name} whether it set any record aside: ${messageOf(error)}`;
      if (hasCode(error, 'NOT_FOUND')) this.#tokens.clear();
      else if (isLast) process.emitWarning(message, 'RolloutStoreConflictWarning');
    });
  }

  async #askAbout(remote: Remote, tokens: string[]): Promise<void> {
    while (tokens.length > 0) {
      const write_tokens = tokens.splice(0, WRITES_AT_ONCE);
      const { unsealed, set_aside } = await remote.post<WritesResult>('/writes', { write_tokens });
      for (const write of set_aside) if (this.#tokens.delete(write.write_token)) this.#report(write);
      for (const token of write_tokens) if (!unsealed.includes(token)) this.#tokens.delete(token);
      // Seals take the oldest first.
      if (unsealed.length > 0) return;
    }
  }

  #report({ write_token, conflicting_rows, fenced_rows, damaged_rows }: WritesResult['set_aside'][number]): void {
    const { name: store, transport } = this.#remote;
    const warn = (rows: number, why: string, type: string): void =>
      process.emitWarning(
        `${rows} record(s) sent to ${store} were set aside, because ${why}. "rollout-store rejected ${store}" lists them.`,
        type,
      );
    if (conflicting_rows) transport.onConflict({ store, write_token, conflicting_rows });
    if (fenced_rows) warn(fenced_rows, 'a rewind ended their attempt as they arrived', 'RolloutStoreFencedWarning');
    if (damaged_rows) warn(damaged_rows, 'storage damaged their write', 'RolloutStoreUnsentWarning');
  }
}
