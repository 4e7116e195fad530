import { createWriteStream, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
const live = new Set<Scratch>();

/** A temporary folder, made when it is first needed. It goes with the process too, if a signal ends that. */
export class Scratch {
  readonly #prefix: string;
  #folder: string | undefined;

  constructor(prefix = join(tmpdir(), 'rollout-store-import-')) {
    this.#prefix = prefix;
  }

  get folder(): string {
    if (this.#folder) return this.#folder;
    // First in line, so as to see a listener that takes itself off when it is called.
    if (live.size === 0) for (const signal of SIGNALS) process.prependListener(signal, onSignal);
    live.add(this);
    this.#folder = mkdtempSync(this.#prefix);
    return this.#folder;
  }

  /** A path at which the content can be read at any offset. */
  async save(content: AsyncIterable<Buffer>): Promise<string> {
    const path = join(this.folder, 'content');
    await pipeline(content, createWriteStream(path));
    return path;
  }

  remove(): void {
    if (this.#folder) rmSync(this.#folder, { recursive: true, force: true, maxRetries: 3 });
    live.delete(this);
    if (live.size === 0) for (const signal of SIGNALS) process.off(signal, onSignal);
  }
}

function onSignal(signal: NodeJS.Signals): void {
  // A follower has its own listener, and goes on to an orderly end.
  if (process.listenerCount(signal) > 1) return;
  for (const scratch of live) scratch.remove();
  process.kill(process.pid, signal);
}
