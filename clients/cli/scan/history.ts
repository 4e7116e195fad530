// A scan keeps no state of its own. What it has asked, it learns from each rollout's annotations.

import type { RecordInput, RolloutRecord } from '../../../lib/record/plain.ts';
import { ANNOTATION } from '../../../lib/record/rollout-fields.ts';
import type { Rollout } from '../../../lib/shapes/reads.ts';
import type { Remote } from '../../typescript/remote.ts';
import type { StoreClient } from '../../typescript/store-client.ts';
import { metricOf } from './metric.ts';
import { digestOf, graderOf, graderPrefix, type Question } from './question.ts';

const COLUMNS = [
  'rollout_id',
  'sequence_order',
  'grader_id',
  'metrics',
  'content',
  'relationships',
  'include_in_training',
  'metadata',
];

/** What one annotation of a scan says. */
export interface Answer {
  /** Null if the judge's reply was unusable, or if an earlier scan's answer is withdrawn. */
  readonly value: number | null;
  readonly reason: string;
  readonly cited: readonly string[];
  /** The digest of what the judge saw, and the number of parts that it took. */
  readonly transcript?: string;
  readonly parts?: number;
  /** How many records the rollout had then, apart from graders'. */
  readonly records?: number;
  /** Whether images were shown. */
  readonly images?: boolean;
}

interface Grades {
  count: number;
  readonly labels: RolloutRecord[];
}

/** Records come by position, and the sort is stable. */
export const inOrder = (records: RolloutRecord[] = []): RolloutRecord[] =>
  records.sort((a, b) => (a.sequence_order ?? 0) - (b.sequence_order ?? 0));

/** Those of these rollouts whose metric a person or a trainer has set or unset, from this position on. */
export async function labelledByOthers(
  remote: Remote,
  name: string,
  ids: unknown[],
  from: number,
): Promise<Set<unknown>> {
  const query = { filters: { rollout_id: { in: ids } }, columns: ['rollout_id', 'grader_id', 'metrics'], from };
  const labelled = new Set<unknown>();
  for await (const records of remote.pages<RolloutRecord>('records', query)) {
    for (const { rollout_id, grader_id, metrics = {} } of records)
      if (Object.hasOwn(metrics, name) && !grader_id?.startsWith(graderPrefix(name))) labelled.add(rollout_id);
  }
  return labelled;
}

/** What has been said of one rollout under the scan's name. */
export class History {
  readonly rollout: Rollout;
  /** How many records it has, apart from graders'. */
  readonly records: number;
  readonly #question: Question;
  readonly #grader: string;
  /** The graders' records that set or unset the metric. */
  readonly #labels: readonly RolloutRecord[];

  /** The rows need `num_records`, `include_in_training` and `metrics`. */
  static async of(store: StoreClient, as_of: number, question: Question, rows: readonly Rollout[]): Promise<History[]> {
    const filters = { rollout_id: { in: rows.map(({ rollout_id }) => rollout_id) }, role: ANNOTATION.role };
    const grades = new Map(rows.map(({ rollout_id }): [unknown, Grades] => [rollout_id, { count: 0, labels: [] }]));
    for await (const record of store.records({ filters, columns: COLUMNS, as_of })) {
      const own = grades.get(record.rollout_id) as Grades;
      own.count++;
      if (Object.hasOwn(record.metrics ?? {}, question.name)) own.labels.push(record);
    }
    const grader = graderOf(question);
    return rows.map((row) => new History(row, grades.get(row.rollout_id) as Grades, question, grader));
  }

  private constructor(rollout: Rollout, { count, labels }: Grades, question: Question, grader: string) {
    this.rollout = rollout;
    this.records = (rollout.num_records ?? 0) - count;
    this.#question = question;
    this.#grader = grader;
    this.#labels = inOrder(labels);
  }

  /** Whether a person or a trainer set the metric, or unset a scan's answer. A scan never overrules them. */
  get isSettledByOthers(): boolean {
    const last = this.#labels.at(-1);
    if (last && this.#isOfAScan(last)) return false;
    const isSet = metricOf(this.rollout, this.#question.name) !== undefined;
    return isSet || this.#labels.some((label) => this.#isOfAScan(label));
  }

  /** Whether the last word is that of another scan under this name. */
  get isOutdated(): boolean {
    const last = this.#labels.at(-1);
    return last !== undefined && this.#isOfAScan(last) && last.grader_id !== this.#grader;
  }

  /** It excludes a rollout once, so that a person can take it back into training. */
  get wasExcluded(): boolean {
    return this.#labels.some((label) => this.#isOfAScan(label) && label.include_in_training === false);
  }

  /** This scan's latest answer, and whether the rollout still shows that. */
  get answer(): (Answer & { readonly isShown: boolean }) | undefined {
    const scanOf = ({ metadata }: RolloutRecord) => Object(Object(metadata).scan);
    const label = this.#labels.findLast((one) => one.grader_id === this.#grader && scanOf(one).transcript);
    if (!label) return undefined;
    const { transcript, parts, records, images } = scanOf(label);
    const value = label.metrics?.[this.#question.name] ?? null;
    const cited = (label.relationships ?? []).map(({ target_id }) => target_id);
    return {
      value,
      reason: label.content ?? '',
      cited,
      transcript,
      parts,
      records,
      images,
      isShown: label === this.#labels.at(-1),
    };
  }

  /** True if the judge would surely see just what it saw for this answer. Otherwise the transcript has to tell. */
  isUnchangedSince({ records, images }: Answer): boolean {
    return records === this.records && images === this.#question.images;
  }

  /** The next record of this history. Two processes that write it at once give it one id, so one of them is kept. */
  annotation({ value, reason, cited, transcript, parts, records, images }: Answer, excludes = false): RecordInput {
    const { name, question, model } = this.#question;
    const { rollout_id, position, include_in_training } = this.rollout;
    return {
      id: `scan-${digestOf([this.#grader, rollout_id, position, this.#labels.length]).slice(0, 32)}`,
      rollout_id,
      ...ANNOTATION,
      grader_id: this.#grader,
      metrics: new Map([[name, value]]),
      content: reason,
      relationships: cited.length > 0 ? cited.map((target_id) => ({ relation: 'cites', target_id })) : undefined,
      include_in_training: excludes ? false : undefined,
      exclude_reason: excludes && include_in_training !== false ? `Flagged by the scan ${name}` : undefined,
      metadata: { scan: { question, model, transcript, parts, records, images } },
    };
  }

  #isOfAScan({ grader_id }: RolloutRecord): boolean {
    return grader_id?.startsWith(graderPrefix(this.#question.name)) ?? false;
  }
}
