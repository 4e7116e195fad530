import type { Compared } from './comparison.ts';

/** All count rollouts. */
export const noCounts = () => ({
  /** Those that this run put to the judge. */
  asked: 0,
  /** Those that have an answer, from this run or an earlier one. */
  answered: 0,
  read_in_parts: 0,
  failed: 0,
  /** Of the failed, those that the judge did reply to. */
  unusable: 0,
  excluded: 0,
  /** Those that lost an earlier scan's answer, and have none from this one. */
  withdrawn: 0,
  under_way: 0,
  no_text: 0,
  labelled_by_others: 0,
});

export interface Tally extends Readonly<ReturnType<typeof noCounts>> {
  /** How many answers are yes. Unset for numbers. */
  readonly flagged?: number;
  readonly mean: number | null;
  readonly input_tokens: number;
  readonly output_tokens: number;
}

export interface ScanResult extends Tally {
  readonly name: string;
  readonly grader_id: string;
  readonly comparison?: Compared;
  /** Why it ended before its last rollout. */
  readonly stopped?: 'max_tokens' | 'signal' | 'error';
  readonly error?: string;
}
