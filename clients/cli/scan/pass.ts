// One pass of a scan over some rollouts, at one version. However it ends, it stores every answer that was asked for.

import { hasCode, invalid } from '../../../lib/base/errors.ts';
import type { Rollout } from '../../../lib/shapes/reads.ts';
import type { Observation } from '../../../lib/shapes/store.ts';
import type { StoreClient } from '../../typescript/store-client.ts';
import { AnswerWriter } from './answer-writer.ts';
import type { Answer, History } from './history.ts';
import type { Judge } from './judge.ts';
import type { ScanOptions } from './options.ts';
import { readRollout } from './reading.ts';
import type { Report } from './report.ts';
import type { Slots } from './slots.ts';
import { type Task, tasksFor } from './tasks.ts';

/** Then the fault is not with the transcripts, and going on would only cost. */
const MAX_FAILURES_IN_A_ROW = 25;

export interface Scan {
  readonly store: StoreClient;
  readonly options: ScanOptions;
  readonly judge: Judge;
  readonly slots: Slots;
  readonly report: Report;
  /** Once aborted, nothing more is asked. The reason is why it stopped, or an error. */
  readonly halt: AbortController;
  failuresInARow: number;
}

export class Pass {
  readonly #scan: Scan;
  readonly #version: number;
  /** Whether it meets its rollouts for the first time. Later passes count only what they ask. */
  readonly #isFirst: boolean;
  readonly #writer: AnswerWriter;
  #storeFault: unknown;

  constructor(scan: Scan, at: Observation, isFirst: boolean) {
    this.#scan = scan;
    this.#version = at.version;
    this.#isFirst = isFirst;
    this.#writer = new AnswerWriter(scan.store, scan.options.name, at);
  }

  /** Throws if the store fails. */
  async run(rows: AsyncIterable<Rollout>): Promise<void> {
    const { store, options, slots, report, halt } = this.#scan;
    const retryFailed = Boolean(options.retryFailed) && this.#isFirst;
    const size = options.sample && 'size' in options.sample ? options.sample.size : undefined;
    let [seen, reached] = [0, 0];
    try {
      for await (const task of tasksFor({ store, version: this.#version, question: options, retryFailed }, rows)) {
        if (task.kind === 'ask' && !(await slots.free())) halt.abort('max_tokens');
        if (halt.signal.aborted || this.#storeFault) break;
        reached = Math.max(reached, task.history.rollout.position);
        report.fraction = this.#isFirst ? (size ? seen++ / size : reached / this.#version) : undefined;
        if (task.kind === 'ask') slots.start(this.#ask(task).catch((error) => this.#onError(error)));
        else if (task.kind === 'known') await this.#keep(task);
        else if (this.#isFirst) report.counts[task.kind]++;
      }
    } finally {
      await slots.drain();
      await this.#writer.close();
    }
    if (this.#storeFault) throw this.#storeFault;
  }

  async #ask({ history, passages, transcript }: Task & { kind: 'ask' }): Promise<void> {
    const { store, options, judge, report, halt } = this.#scan;
    const payload = (id: string): Promise<Buffer> =>
      store.remote.bytes({ path: '/records/-/blob', query: { id, as_of: this.#version } });
    const outcome = await readRollout({ judge, question: options, maxChars: options.maxChars, payload }, passages);
    if (outcome.kind === 'stopped') return;
    report.counts.asked++;
    this.#scan.failuresInARow = outcome.kind === 'answer' ? 0 : this.#scan.failuresInARow + 1;
    if (outcome.kind !== 'answer' && this.#scan.failuresInARow >= MAX_FAILURES_IN_A_ROW)
      halt.abort(invalid(`${MAX_FAILURES_IN_A_ROW} rollouts in a row have failed. ${outcome.why}`));
    if (outcome.kind === 'failed') return report.fail(history.rollout, outcome.why);
    const said = outcome.kind === 'answer' ? outcome : { value: null, reason: outcome.why, cited: [] };
    const answer = { ...said, transcript, records: history.records, images: options.images };
    await this.#store(history, answer);
    report.add(history.rollout, answer);
  }

  /** An answer from before is stored again if another scan has replaced it, or if it is now to exclude its rollout. */
  async #keep({ history, answer }: Task & { kind: 'known' }): Promise<void> {
    if (!answer.isShown || this.#excludes(history, answer)) await this.#store(history, answer);
    if (this.#isFirst) this.#scan.report.add(history.rollout, answer);
  }

  async #store(history: History, answer: Answer): Promise<void> {
    const excludes = this.#excludes(history, answer);
    await this.#writer.add(history.annotation(answer, excludes));
    this.#scan.report.counts.excluded += Number(excludes);
  }

  #excludes(history: History, { value }: Answer): boolean {
    return Boolean(this.#scan.options.exclude) && value === 1 && !history.wasExcluded;
  }

  #onError(error: unknown): void {
    if (isOutage(error)) this.#storeFault = error;
    else this.#scan.halt.abort(error);
  }
}

export const isOutage = (error: unknown): boolean => hasCode(error, 'OVERLOADED', 'INTERNAL');
