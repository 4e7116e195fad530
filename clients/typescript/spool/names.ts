import { randomBytes } from 'node:crypto';

/** Names that sort by the time when they were made. Each is later than the one before, whatever the clock does. */
export class Names {
  readonly maker = randomBytes(6).toString('hex');
  #micros = 0;

  next(): string {
    this.#micros = Math.max(this.#micros + 1, Date.now() * 1000);
    return `${String(this.#micros).padStart(16, '0')}-${this.maker}`;
  }
}

export const msOf = (name: string): number => Number(name.slice(0, 16)) / 1000;
