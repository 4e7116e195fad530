import { createHash } from 'node:crypto';

export const ANSWER_TYPES = ['yes-no', 'number'] as const;

/** All that decides an answer, but for the transcript. A change to any of it but `images` makes a new scan. */
export interface Question {
  /** Of the metric that holds the answers. */
  readonly name: string;
  readonly question: string;
  readonly model: string;
  readonly answer: (typeof ANSWER_TYPES)[number];
  /** Whether the judge sees the model's reasoning. */
  readonly reasoning: boolean;
  /** The same for images. It changes only the transcripts that have one, so only those are asked about again. */
  readonly images: boolean;
  /** More members for each request, such as `temperature`. */
  readonly judgeOptions?: Readonly<Record<string, unknown>>;
}

export const digestOf = (value: unknown): string => createHash('sha256').update(JSON.stringify(value)).digest('hex');

/** How the `grader_id` of every scan under this name starts. */
export const graderPrefix = (name: string): string => `scan:${name}:`;

export function graderOf({ name, question, model, answer, reasoning, judgeOptions = {} }: Question): string {
  const options = Object.entries(judgeOptions).sort(([a], [b]) => (a < b ? -1 : 1));
  return graderPrefix(name) + digestOf([question, model, answer, reasoning, options]).slice(0, 12);
}
