// The list of runs is read whole, a page to a request, and is then searched and sorted here.

import type { RunEntry, RunList } from '../../../lib/shapes/catalog.ts';
import { compareNaturally } from '../../../lib/shapes/store-search.ts';
import { request } from '../request.ts';

const RUNS_PER_REQUEST = 250;

/** `onPage` hears of those so far, whenever it takes another request. */
export async function readRuns(onPage: (runs: RunEntry[]) => void): Promise<RunEntry[]> {
  let runs: RunEntry[] = [];
  for (let from: string | undefined; ; ) {
    const { stores, next }: RunList = await (await request('/runs', { limit: RUNS_PER_REQUEST, from })).json();
    runs = [...runs, ...stores];
    if (next === undefined) return runs;
    onPage(runs);
    from = next;
  }
}

export const MEASURES = {
  records: (run) => run.row_count,
  unflushed: (run) => run.unflushed_rows,
  step: (run) => run.last_step?.step,
  reward: (run) => run.last_step?.reward,
  size: (run) => run.bytes,
  changed: (run) => run.last_updated,
} satisfies Record<string, (run: RunEntry) => number | null | undefined>;

export type Measure = keyof typeof MEASURES;

/** `order` is a measure, after "-" for the greatest first. Runs that have no value come last, and ties stay by name. */
export function sortRuns(runs: readonly RunEntry[], order = ''): readonly RunEntry[] {
  const name = order.replace(/^-/, '');
  if (!Object.hasOwn(MEASURES, name)) return runs;
  const [measure, sign] = [MEASURES[name as Measure], name === order ? 1 : -1];
  const rank = (run: RunEntry): number => sign * (measure(run) ?? sign * Number.POSITIVE_INFINITY);
  return runs.toSorted((a, b) => rank(a) - rank(b) || 0);
}

/** Each with how many runs have it, the commonest first. */
export function tagsOf(runs: readonly RunEntry[]): [tag: string, runs: number][] {
  const counts = new Map<string, number>();
  for (const tag of runs.flatMap(({ tags }) => tags)) counts.set(tag, (counts.get(tag) ?? 0) + 1);
  return [...counts].sort(([a, inA], [b, inB]) => inB - inA || compareNaturally(a, b));
}
