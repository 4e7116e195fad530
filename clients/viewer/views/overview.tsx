import type { VNode } from 'preact';
import type { Where } from '../../../lib/shapes/reads.ts';
import { CompareWith, CurveControls } from '../curves/controls.tsx';
import { Curves } from '../curves/curves.tsx';
import { useRuns } from '../curves/runs.ts';
import { Breakdown } from '../lists/breakdown.tsx';
import { GroupList } from '../lists/group-list.tsx';
import { Choice, choiceIn } from '../parts/controls.tsx';
import { Filtered } from '../parts/filter.tsx';
import { RecordFlow } from '../parts/record-flow.tsx';
import { Empty, Loaded } from '../parts/states.tsx';
import { go, href, place } from '../place.ts';
import { SettingsDiff } from '../runs/settings-diff.tsx';
import { isEmpty, runsOf } from '../selection.ts';
import { useWatch } from '../watch.tsx';

const SPLITS = { none: 'Together', dataset: 'By dataset' };

export function Overview(): VNode {
  const { counts } = useWatch();
  return (
    <>
      <RecordFlow counts={counts} />
      {counts.row_count > 0 || counts.rewinds.length > 0 ? (
        <Filtered>{(where) => <Rewards where={where} />}</Filtered>
      ) : (
        <Empty>No record is visible yet. Records show here once they are flushed.</Empty>
      )}
      <SettingsDiff names={runsOf()} />
    </>
  );
}

function Rewards({ where }: { where: Where }): VNode {
  const { params } = place;
  const question = { where, isSplit: params.split === 'dataset' };
  const runs = useRuns(question);
  const steps = runs.value?.[0]?.rows ?? [];
  const isWhole = runs.readAt !== undefined;
  const hasNoCurve = isWhole && steps.every(({ key }) => key === null);
  return (
    <>
      <CurveControls hasCharts={!hasNoCurve}>
        {!hasNoCurve && <Choice {...choiceIn('split', SPLITS)} />}
        <CompareWith />
      </CurveControls>
      <Loaded from={runs} doing="Counting by step">
        {(all) => <Curves question={question} runs={all} onPick={(step) => go(href('groups', { step }))} />}
      </Loaded>
      {isWhole && steps.length > 0 && <Breakdown where={where} runs={runs.value ?? []} />}
      {hasNoCurve && (
        <>
          <h2>
            Groups{' '}
            <small>
              No curve, since no {isEmpty(where) ? 'rollout here' : 'matching rollout'} has{' '}
              {steps.length > 0 ? 'a step' : 'a reward or a metric'}
            </small>
          </h2>
          <GroupList where={where} filters={{}} />
        </>
      )}
    </>
  );
}
