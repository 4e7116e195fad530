// A run's stats by step. The server has them saved for tests on the step and on one dataset. Any other question counts
// rollouts, so it is asked a range of steps at a time: that gives progress, and a curve that grows.

import type { Filters, StatsRow, Where } from '../../../lib/shapes/reads.ts';
import { operatorsOf } from '../../../lib/shapes/typed-filter.ts';
import type { StoreReader } from '../store-reader.ts';

/** Ranges grow until one takes about this long. */
const RANGE_MS = 1500;
/** Where even the smallest request takes longer, they still do not shrink to a step each. */
const MOST_RANGES = 200;

export type Step = number | null;

/** `dataset` is there if the curve is split. */
export type StepRow = StatsRow<Step> & { readonly dataset?: string | null };

export interface Question {
  readonly where: Where;
  /** A row for each step and dataset. */
  readonly isSplit?: boolean;
  /** One problem, which the server finds by its index. */
  readonly problem?: Filters;
}

/** Whether the saved totals answer it. */
export function isSaved({ where: { step: _, dataset, ...others }, isSplit }: Question): boolean {
  const isOneDataset = Object.entries(operatorsOf(dataset)).some(
    ([kind, value]) => kind === 'eq' || (kind === 'is_null' && value),
  );
  return Object.keys(others).length === 0 && (dataset === undefined || isOneDataset || isSplit === true);
}

export async function readCurve(
  reader: StoreReader,
  question: Question,
  report: (share: number, soFar: StepRow[]) => void,
): Promise<StepRow[]> {
  const { where, problem } = question;
  const ask = (filters?: Filters): Promise<StepRow[]> => readRows(reader, question, filters);
  if (problem || isSaved(question)) return ask(problem);
  let rows: StepRow[] = [];
  await inRanges(await readSteps(reader, where), async (range, share) => {
    rows = rows.concat(await ask(range));
    report(share, rows);
  });
  return rows;
}

export async function readRows(reader: StoreReader, question: Question, filters?: Filters): Promise<StepRow[]> {
  const { where, isSplit } = question;
  // The totals answer a test of the dataset only if it is part of the key.
  if (!isSplit && !(isSaved(question) && where.dataset !== undefined)) return reader.stats<Step>({ where, filters });
  const rows = await reader.stats<[Step, string | null]>({ where, filters, by: ['step', 'dataset'] });
  return rows.map(({ key: [key, dataset], ...row }) => ({ ...row, key, ...(isSplit && { dataset }) }));
}

/** The steps that have a reward or a metric and that `where` may pick, in order. Null stands for the rollouts that have none. */
export async function readSteps(reader: StoreReader, { step }: Where = {}): Promise<Step[]> {
  return (await reader.stats<Step>({ where: { step } })).map(({ key }) => key);
}

/** Covers the steps with ranges, each with the share of them that is done after it. */
export async function inRanges(
  steps: readonly Step[],
  read: (range: Filters, share: number) => Promise<void>,
): Promise<void> {
  const numbered = steps.filter((step) => step !== null);
  for (let [done, width] = [0, 1]; done < numbered.length; ) {
    const range = numbered.slice(done, done + width);
    const beganAt = Date.now();
    done += range.length;
    await read({ step: { gte: range[0], lte: range.at(-1) } }, done / steps.length);
    const growth = Math.min(4, RANGE_MS / (Date.now() - beganAt + 1));
    width = Math.ceil(Math.max(width * growth, numbered.length / MOST_RANGES));
  }
  if (steps.includes(null)) await read({ step: null }, 1);
}
