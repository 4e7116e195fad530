import type { Rollout } from '../../../lib/shapes/reads.ts';
import type { Progress } from '../progress.ts';
import { cell } from '../terminal.ts';
import { Comparison } from './comparison.ts';
import { describeProgress } from './describe.ts';
import type { Answer } from './history.ts';
import type { Judge } from './judge.ts';
import { graderOf, type Question } from './question.ts';
import { noCounts, type ScanResult } from './result.ts';

const FAILURES_TOLD = 5;
/** Where there is no terminal for a bar, as in a log. */
const LINE_EVERY_MS = 60_000;

/** A scan's account of itself, while it runs and at its end. */
export class Report {
  readonly counts = noCounts();
  /** How far the pass has come, if that is known. */
  fraction: number | undefined;
  readonly #question: Question;
  readonly #tokens: Judge['tokens'];
  readonly #progress: Pick<Progress, 'update' | 'warn'>;
  readonly #comparison: Comparison | undefined;
  #sum = 0;
  #failuresTold = 0;
  #lineMs = Date.now();

  constructor(
    question: Question & { compare?: string },
    tokens: Judge['tokens'],
    progress: Pick<Progress, 'update' | 'warn'>,
  ) {
    this.#question = question;
    this.#tokens = tokens;
    this.#progress = progress;
    this.#comparison = question.compare === undefined ? undefined : new Comparison(question.compare, question.answer);
  }

  /** Counts an answer, new or from before. */
  add(rollout: Rollout, { value, reason, parts = 1 }: Answer): void {
    if (value === null) {
      this.counts.unusable++;
      this.fail(rollout, reason);
      return;
    }
    this.counts.answered++;
    this.counts.read_in_parts += Number(parts > 1);
    this.#sum += value;
    this.#comparison?.add(rollout, value, reason);
    this.#show();
  }

  fail({ rollout_id }: Rollout, why: string): void {
    this.counts.failed++;
    if (this.#failuresTold++ < FAILURES_TOLD) this.#progress.warn(`Failed on ${cell(rollout_id, 512)}. ${why}`);
    this.#show();
  }

  result(end: Pick<ScanResult, 'stopped' | 'error'> = {}): ScanResult {
    const comparison = this.#comparison?.result;
    return { name: this.#question.name, grader_id: graderOf(this.#question), ...this.#soFar(), comparison, ...end };
  }

  #soFar() {
    const { answered } = this.counts;
    return {
      ...this.counts,
      flagged: this.#question.answer === 'yes-no' ? this.#sum : undefined,
      mean: answered > 0 ? this.#sum / answered : null,
      input_tokens: this.#tokens.input,
      output_tokens: this.#tokens.output,
    };
  }

  #show(): void {
    const line = describeProgress(this.#soFar());
    this.#progress.update(this.fraction, line);
    if (process.stderr.isTTY || Date.now() - this.#lineMs < LINE_EVERY_MS) return;
    this.#lineMs = Date.now();
    this.#progress.warn(line);
  }
}
