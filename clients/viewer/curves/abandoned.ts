// What rewinds have hidden. No totals are saved for those versions, so only the steps that lost rollouts are counted.

import { groupBy, rangeOf, sum } from '../../../lib/base/lists.ts';
import type { Observation } from '../../../lib/shapes/store.ts';
import { asOfIn, place } from '../place.ts';
import type { StoreReader } from '../store-reader.ts';
import type { Loading } from '../use-load.ts';
import { useRead } from '../use-read.ts';
import { useWatch } from '../watch.tsx';
import { sizeOf } from './measures.ts';
import { type Question, readRows, readSteps, type StepRow } from './read-curve.ts';

const LATEST_ATTEMPTS = 5;
const LATEST_MARKS = 20;
/** Attempts that come to more records are read only on request. */
const RECORDS_READ_UNASKED = 200_000;

type Rewind = Observation['rewinds'][number] & { readonly attempt: number };

export interface Attempt extends Rewind {
  /** The first that it lost rollouts of. */
  readonly lostStep?: number;
  /** The stats at its last version, from the step that it branches off. */
  readonly rows: readonly StepRow[];
}

export interface Abandoned {
  /** Those that came before the version in view. */
  readonly rewinds: readonly Rewind[];
  readonly attempts: Loading<Attempt[]>;
  /** There are some, and they wait to be asked for. */
  readonly isHeldBack: boolean;
}

export interface Mark {
  readonly step: number;
  readonly label: string;
}

export function useAbandoned(question: Question): Abandoned {
  const { counts } = useWatch();
  const inView = asOfIn(place.store) ?? counts.version;
  const rewinds = counts.rewinds.map((one, attempt) => ({ ...one, attempt })).filter(({ version }) => version < inView);
  const latest = rewinds.slice(-LATEST_ATTEMPTS);
  const isLong = sum(latest, ({ to, version }) => version - to) > RECORDS_READ_UNASKED;
  const isHeldBack = isLong && place.params.abandoned === undefined;
  const wanted = isHeldBack ? [] : latest;
  const reading = useRead(
    (reader) => Promise.all(wanted.map((rewind) => readAttempt(reader, question, rewind))),
    ['abandoned', wanted, counts.hidden, question],
    { mayReadAll: true },
  );
  // An earlier version changes only by what is hidden, which is among the inputs.
  const attempts = { ...reading, isStale: false, ...(wanted.length === 0 && { progress: undefined }) };
  return { rewinds, attempts, isHeldBack };
}

/** Where each attempt after the first began. */
export function marksOf({ rewinds, attempts }: Abandoned): Mark[] {
  const stepOf = ({ step, attempt }: Rewind): number | undefined =>
    step ?? attempts.value?.find((one) => one.attempt === attempt)?.lostStep;
  return [...groupBy(rewinds.slice(-LATEST_MARKS), stepOf)].flatMap(([step, ended]) => {
    const begun = ended.map(({ attempt }) => attempt + 1);
    return step === undefined ? [] : { step, label: `attempt${begun.length > 1 ? 's' : ''} ${begun.join(', ')}` };
  });
}

async function readAttempt(reader: StoreReader, question: Question, rewind: Rewind): Promise<Attempt> {
  const [lostStep, lte] = rangeOf(await lostSteps(reader, rewind)) ?? [];
  if (lostStep === undefined) return { ...rewind, rows: [] };
  const gte = (await readSteps(reader, { step: { lt: lostStep } })).at(-1) ?? lostStep;
  const filters = { ...question.problem, step: { gte, lte } };
  return { ...rewind, lostStep, rows: await readRows(reader.at(rewind.version), question, filters) };
}

/**
 * The steps of the rollouts that began in the rewound positions, showed at the last of them, and show no longer. A rewind
 * keeps the slow rollouts of earlier steps, and a later rewind may bring back what it hid.
 */
async function lostSteps(reader: StoreReader, { to, version }: Rewind): Promise<number[]> {
  const query = { where: { position: { gte: to, lt: version }, step: { is_null: false } }, count_all: true };
  const sizes = async (at: StoreReader): Promise<Map<number, number>> =>
    new Map((await at.stats<number>(query)).map((row) => [row.key, sizeOf(row)]));
  const [then, now] = await Promise.all([sizes(reader.at(version)), sizes(reader)]);
  return [...then].flatMap(([step, size]) => (size > (now.get(step) ?? 0) ? step : []));
}
