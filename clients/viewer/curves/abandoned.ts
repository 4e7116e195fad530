// What rewinds have hidden. No totals are saved for those versions, so only the steps that lost rollouts are counted.

import { rangeOf, sum } from '../../../lib/base/lists.ts';
import type { StatsOptions } from '../../../lib/shapes/reads.ts';
import type { StoreReader } from '../store-reader.ts';
import type { Loading } from '../use-load.ts';
import { useRead } from '../use-read.ts';
import { useWatch } from '../watch.tsx';
import { type Question, readRows, type StepRow } from './read-curve.ts';

const LATEST_ATTEMPTS = 5;
/** Attempts that come to more records are read only on request. */
const RECORDS_READ_UNASKED = 200_000;

export interface Abandoned {
  readonly attempts: Loading<StepRow[][]>;
  /** There are some, and they wait to be asked for. */
  readonly isHeldBack: boolean;
}

export function useAbandoned(question: Question, isAsked: boolean): Abandoned {
  const { rewinds, hidden } = useWatch().counts;
  const latest = rewinds.slice(-LATEST_ATTEMPTS);
  const isHeldBack = !isAsked && sum(latest, ({ to, version }) => version - to) > RECORDS_READ_UNASKED;
  const wanted = isHeldBack ? [] : latest;
  const reading = useRead(
    (reader) => Promise.all(wanted.map(({ to, version }) => readAttempt(reader, question, to, version))),
    ['abandoned', wanted, hidden, question],
    { mayReadAll: true },
  );
  // An earlier version changes only by what is hidden, which is among the inputs.
  return { attempts: { ...reading, isStale: false, ...(wanted.length === 0 && { progress: undefined }) }, isHeldBack };
}

async function readAttempt(reader: StoreReader, question: Question, from: number, as_of: number): Promise<StepRow[]> {
  const lost = await lostSteps(reader, from, as_of);
  const [gte, lte] = rangeOf([...lost]) ?? [];
  if (gte === undefined) return [];
  const rows = await readRows(reader, question, { as_of, filters: { ...question.problem, step: { gte, lte } } });
  return rows.filter(({ key }) => key !== null && lost.has(key));
}

/**
 * The steps of the rollouts that began in these positions, showed at the last of them, and show no longer. A rewind keeps
 * the slow rollouts of earlier steps, and a later rewind may bring back what it hid.
 */
async function lostSteps(reader: StoreReader, from: number, as_of: number): Promise<Set<number>> {
  const where = { position: { gte: from, lt: as_of }, step: { is_null: false } };
  const sizes = async (version: StatsOptions): Promise<Map<number, number>> =>
    new Map((await reader.stats<number>({ where, ...version })).map((row) => [row.key, row.rollouts + row.unrewarded]));
  const [then, now] = await Promise.all([sizes({ as_of }), sizes({})]);
  return new Set([...then].flatMap(([step, size]) => (size > (now.get(step) ?? 0) ? step : [])));
}
