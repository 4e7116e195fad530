/** Runs jobs side by side, as many as the concurrency and the budget of tokens allow. */
export class Slots {
  readonly #concurrency: number;
  readonly #maxTokens: number;
  readonly #usedTokens: () => number;
  #running = 0;
  #finished = 0;
  #wake = (): void => {};

  constructor(concurrency: number, maxTokens: number, usedTokens: () => number) {
    this.#concurrency = concurrency;
    this.#maxTokens = maxTokens;
    this.#usedTokens = usedTokens;
  }

  /** Waits for a free slot. False if the budget is spent. */
  async free(): Promise<boolean> {
    while (this.#running >= this.#concurrency || (this.#running > 0 && !this.#affordsAnother())) await this.#oneEnds();
    return this.#usedTokens() < this.#maxTokens;
  }

  /** The job must not fail. */
  start(job: Promise<void>): void {
    this.#running++;
    void job.then(() => {
      this.#running--;
      this.#finished++;
      this.#wake();
    });
  }

  async drain(): Promise<void> {
    while (this.#running > 0) await this.#oneEnds();
  }

  /** Each running job is expected to cost what the finished ones did. Until one has been paid for, they go singly. */
  #affordsAnother(): boolean {
    if (this.#maxTokens === Infinity) return true;
    const used = this.#usedTokens();
    return used > 0 && used + (this.#running * used) / this.#finished < this.#maxTokens;
  }

  #oneEnds(): Promise<void> {
    return new Promise((resolve) => {
      this.#wake = resolve;
    });
  }
}
