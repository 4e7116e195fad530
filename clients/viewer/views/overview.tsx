import type { VNode } from 'preact';
import type { Where } from '../../../lib/shapes/reads.ts';
import { Attention } from '../attention/attention.tsx';
import { useAbandoned } from '../curves/abandoned.ts';
import { CompareWith, CurveControls } from '../curves/controls.tsx';
import { Curves } from '../curves/curves.tsx';
import { hasSteps, useRuns, wereRead } from '../curves/runs.ts';
import { counted } from '../format.ts';
import { Breakdown } from '../lists/breakdown.tsx';
import { GroupList } from '../lists/group-list.tsx';
import { Choice, choiceIn } from '../parts/controls.tsx';
import { Filtered } from '../parts/filter.tsx';
import { Empty, Loaded } from '../parts/states.tsx';
import { place } from '../place.ts';
import { SettingsDiff } from '../runs/settings-diff.tsx';
import { isEmpty, runsOf } from '../selection.ts';
import { useWatch } from '../watch.tsx';

const SPLITS = { none: 'Together', dataset: 'By dataset' };

export function Overview(): VNode {
  const { row_count, rewinds, unflushed_rows } = useWatch().counts;
  if (row_count > 0 || rewinds.length > 0) return <Filtered>{(where) => <Rewards where={where} />}</Filtered>;
  return (
    <>
      <Attention />
      <Empty>
        No record is visible yet. {unflushed_rows > 0 ? counted(unflushed_rows, 'record') : 'Records'} will show here
        once flushed.
      </Empty>
      <SettingsDiff names={runsOf()} />
    </>
  );
}

function Rewards({ where }: { where: Where }): VNode {
  const { params } = place;
  const question = { where, isSplit: params.split === 'dataset' };
  const [runs, abandoned] = [useRuns(question), useAbandoned(question)];
  const [isWhole, rows] = [runs.readAt !== undefined, runs.value?.[0]?.rows ?? []];
  const { value: attempts } = abandoned.attempts;
  const hasNoCurve = isWhole && attempts !== undefined && ![...(runs.value ?? []), ...attempts].some(hasSteps);
  return (
    <>
      <Attention rows={isWhole ? rows : undefined} />
      <CurveControls hasCharts={!hasNoCurve}>
        {!hasNoCurve && <Choice {...choiceIn('split', SPLITS)} />}
        <CompareWith />
      </CurveControls>
      <Loaded from={runs} doing="Counting by step">
        {(all) => <Curves runs={all} abandoned={abandoned} filter={params.filter} />}
      </Loaded>
      {isWhole && rows.length > 0 && <Breakdown where={where} runs={wereRead(runs.value ?? [])} />}
      {isWhole && !hasSteps({ rows }) && (
        <>
          <h2>
            Groups{' '}
            {hasNoCurve && (
              <small>
                No curve, since no {isEmpty(where) ? 'rollout here' : 'matching rollout'} has{' '}
                {rows.length > 0 ? 'a step' : 'a reward or a metric'}
              </small>
            )}
          </h2>
          <GroupList where={where} filters={{}} />
        </>
      )}
      {isWhole && <SettingsDiff names={wereRead(runs.value ?? []).map(({ name }) => name)} />}
    </>
  );
}
