import type { Where } from '../../../lib/shapes/reads.ts';
import type { Question } from './question.ts';
import type { Sample } from './sample.ts';

export interface ScanOptions extends Question {
  readonly judgeUrl: string;
  readonly key?: string;
  readonly where?: Where;
  readonly sample?: Sample;
  readonly concurrency: number;
  readonly maxTokens?: number;
  /** Of the transcript in one request. */
  readonly maxChars: number;
  readonly follow?: boolean;
  readonly exclude?: boolean;
  /** The name of another metric. */
  readonly compare?: string;
  readonly retryFailed?: boolean;
}
