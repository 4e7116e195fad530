import type { Rollout } from '../../../lib/shapes/reads.ts';
import { cell } from '../terminal.ts';
import { metricOf } from './metric.ts';
import type { Question } from './question.ts';

const MAX_LISTED = 1000;
const MAX_REASON_CHARS = 300;

export interface Disagreement {
  readonly rollout_id: string;
  readonly step: number | undefined;
  readonly label: number;
  readonly answer: number;
  readonly reason: string;
}

export interface Compared {
  readonly metric: string;
  /** How many have both an answer and the label, and the share of those where the two are equal. */
  readonly rollouts: number;
  readonly agreement: number | null;
  /** For yes or no. Cohen's kappa is null where both always say the same one thing. */
  readonly both?: number;
  readonly scan_only?: number;
  readonly label_only?: number;
  readonly neither?: number;
  readonly kappa?: number | null;
  /** For numbers. */
  readonly mean_absolute_difference?: number | null;
  readonly disagreement_count: number;
  readonly disagreements: readonly Disagreement[];
}

const ratio = (part: number, whole: number): number | null => (whole > 0 ? part / whole : null);

/** Holds a scan's answers against another metric. Against yes or no, a label of 0.5 or more is a yes. */
export class Comparison {
  readonly #metric: string;
  readonly #type: Question['answer'];
  readonly #sums = { rollouts: 0, equal: 0, answers: 0, labels: 0, both: 0, distance: 0 };
  readonly #listed: Disagreement[] = [];

  constructor(metric: string, type: Question['answer']) {
    this.#metric = metric;
    this.#type = type;
  }

  add(rollout: Rollout, answer: number, reason: string): void {
    const given = metricOf(rollout, this.#metric);
    if (given === undefined || !Number.isFinite(given)) return;
    const label = this.#type === 'number' ? given : Number(given >= 0.5);
    const sums = this.#sums;
    sums.rollouts++;
    sums.answers += answer;
    sums.labels += label;
    sums.both += answer * label;
    sums.distance += Math.abs(answer - label);
    if (answer === label) sums.equal++;
    else if (this.#listed.length < MAX_LISTED) {
      const { rollout_id, step } = rollout;
      this.#listed.push({ rollout_id, step, label: given, answer, reason: cell(reason, MAX_REASON_CHARS) });
    }
  }

  get result(): Compared {
    const { rollouts, equal, answers, labels, both, distance } = this.#sums;
    const byChance = (answers * labels + (rollouts - answers) * (rollouts - labels)) / rollouts;
    const ofYesOrNo = {
      both,
      scan_only: answers - both,
      label_only: labels - both,
      neither: equal - both,
      kappa: ratio(equal - byChance, rollouts - byChance),
    };
    const gap = ({ answer, label }: Disagreement): number => Math.abs(answer - label);
    return {
      metric: this.#metric,
      rollouts,
      agreement: ratio(equal, rollouts),
      ...(this.#type === 'number' ? { mean_absolute_difference: ratio(distance, rollouts) } : ofYesOrNo),
      disagreement_count: rollouts - equal,
      disagreements: this.#listed.toSorted((a, b) => gap(b) - gap(a) || (a.rollout_id < b.rollout_id ? -1 : 1)),
    };
  }
}
