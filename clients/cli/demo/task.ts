import type { RecordInput } from '../../../lib/record/plain.ts';

export type Message = Omit<RecordInput, 'id' | 'rollout_id' | 'metadata'> & { readonly metadata?: object };

/** One tool call and one answer, and what the grader makes of them. */
export interface Attempt {
  readonly reasoning: string;
  /** The arguments of its call. */
  readonly input: object;
  readonly result: string;
  readonly answer: readonly [withFormat: string, without: string];
  readonly verdict: string;
  /** The task's part of the reward, 0 or 1. */
  readonly score: number;
  /** Numbers that are logged, and are no part of the reward. */
  readonly metrics?: Readonly<Record<string, number>>;
}

export interface Task {
  readonly id: string;
  /** From 0 to 1. */
  readonly difficulty: number;
  readonly dataset: string;
  readonly grader: string;
  /** The metric under which `score` is logged. */
  readonly part: string;
  readonly instructions: string;
  readonly tool: { readonly name: string; readonly description: string; readonly parameters: object };
  readonly question: string;
  readonly image?: Uint8Array;
  readonly right: Attempt;
  readonly wrong: Attempt;
  /** If the task leaves a way to game the grader. */
  readonly cheat?: Attempt;
}
