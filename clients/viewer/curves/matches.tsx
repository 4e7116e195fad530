import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { hasCode } from '../../../lib/base/errors.ts';
import { sum } from '../../../lib/base/lists.ts';
import type { Where } from '../../../lib/shapes/reads.ts';
import { count, decimal, percent } from '../format.ts';
import { Facts } from '../parts/controls.tsx';
import { Loaded } from '../parts/states.tsx';
import { restarted } from '../place.ts';
import { useRead } from '../use-read.ts';
import { Chart, spanOf } from './chart.tsx';
import { CurveControls } from './controls.tsx';
import type { Line } from './lines.ts';
import { finiteCount, rewardTotal, sizeOf } from './measures.ts';
import { inRanges, type Step, type StepRow } from './read-curve.ts';

interface Counted {
  /** Every step that is to be searched. */
  readonly all: readonly StepRow[];
  /** The steps that have been, each with its matching rollouts if it has any. */
  readonly searched: readonly { readonly row: StepRow; readonly hits?: StepRow }[];
}

/** The share of each step's rollouts, graded or not, that has a record passing `where.any`, beside their reward. */
export function Matches({ where }: { where: Where }): VNode | null {
  const counted = useRead<Counted>(
    async (latest, report) => {
      const { any: _, ...among } = where;
      // On a live run, the matches and the rollouts that they are a share of must be of one version.
      const { rows: all, version } = await latest.statsPage<Step>({ where: among, count_all: true });
      const reader = latest.at(version);
      const hits = new Map<Step, StepRow>();
      const upTo = (share: number): Counted => ({
        all,
        searched: all.slice(0, Math.round(share * all.length)).map((row) => ({ row, hits: hits.get(row.key) })),
      });
      await inRanges(
        all.map(({ key }) => key),
        async (filters, share) => {
          for (const row of await reader.stats<Step>({ where, filters, count_all: true })) hits.set(row.key, row);
          report(share, upTo(share));
        },
      );
      return upTo(1);
    },
    ['matches', where],
    { mayReadAll: true },
  );
  // The list of hits asks the same, and says what is wrong with it.
  if (hasCode(counted.error, 'INVALID_REQUEST')) return null;
  return (
    <Loaded from={counted} doing="Counting matches by step">
      {(value) => value.all.length > 0 && <MatchCharts {...value} />}
    </Loaded>
  );
}

function meanOf(rows: readonly StepRow[], less: readonly StepRow[] = []): number | null {
  const rollouts = sum(rows, finiteCount) - sum(less, finiteCount);
  // A difference of sums is exact only to about this many digits.
  return rollouts > 0 ? Number(((sum(rows, rewardTotal) - sum(less, rewardTotal)) / rollouts).toFixed(10)) : null;
}

function MatchCharts({ all, searched }: Counted): VNode {
  const { share, rewards } = useMemo(() => {
    const stepped = searched.filter(({ row }) => row.key !== null);
    const line = (label: string, colour: number, of: (row: StepRow, hits?: StepRow) => number | null): Line => ({
      label,
      colour,
      steps: stepped.map(({ row }) => Number(row.key)),
      values: stepped.map(({ row, hits }) => of(row, hits)),
    });
    return {
      share: [line('Matching', 1, (row, hits) => (hits ? sizeOf(hits) : 0) / sizeOf(row))],
      rewards: [line('All', 0, (row) => row.reward.mean), line('Matching', 1, (_, hits) => hits?.reward.mean ?? null)],
    };
  }, [searched]);
  const [rows, hits] = [searched.map(({ row }) => row), searched.flatMap((step) => step.hits ?? [])];
  const [total, matching] = [rows, hits].map((some) => sum(some, sizeOf)) as [number, number];
  const toStep = (step: number): string => restarted({ step });
  const [first, theirs, others] = [hits[0]?.key, meanOf(hits), meanOf(rows, hits)];
  const facts = (
    <Facts
      of={{
        Matching: `${count(matching)} of ${count(total)} rollouts (${percent(matching / total)})`,
        'First at': first != null && <a href={toStep(first)}>step {first}</a>,
        'Their mean reward': theirs !== null && decimal(theirs),
        'The others’': theirs !== null && others !== null && decimal(others),
      }}
    />
  );
  if (all.every(({ key }) => key === null)) return facts;
  const shared = { whole: spanOf(all), isLarge: true, to: toStep };
  return (
    <>
      <CurveControls>{facts}</CurveControls>
      <div class="charts pair quarters">
        <Chart {...shared} title="Share that matches" hint="Click a step for its matches" lines={share} isShare />
        {all.some(({ rollouts }) => rollouts > 0) && <Chart {...shared} title="Reward" lines={rewards} />}
      </div>
    </>
  );
}
