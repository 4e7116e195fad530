import type { VNode } from 'preact';
import type { Where } from '../../../lib/shapes/reads.ts';
import { useAbandoned } from '../curves/abandoned.ts';
import { CompareWith, CurveControls } from '../curves/controls.tsx';
import { Curves } from '../curves/curves.tsx';
import { hasSteps, useRuns } from '../curves/runs.ts';
import { narrowed } from '../filter-text.ts';
import { GroupList } from '../lists/group-list.tsx';
import { useProblemTexts } from '../lists/problem-text.ts';
import { Filtered } from '../parts/filter.tsx';
import { ProblemTitle } from '../parts/problem-title.tsx';
import { Loaded } from '../parts/states.tsx';
import { href, place } from '../place.ts';

/** One problem across steps. */
export function ProblemView(): VNode {
  const { id, dataset, by = 'problem_id' } = place.params;
  const problem = { problem_id: id, dataset };
  const text = useProblemTexts([problem])(problem);
  return (
    <>
      <div class="heading">
        <ProblemTitle kind="Problem" id={id} note={dataset !== undefined && `in ${dataset}`} text={text} />
        <a class="push" href={href('', { by })} data-key="u">
          All problems
        </a>
      </div>
      <Filtered>{(where) => <Problem where={where} />}</Filtered>
    </>
  );
}

function Problem({ where }: { where: Where }): VNode {
  const { params } = place;
  const { id = '', dataset } = params;
  const problem = { problem_id: { eq: id }, ...(dataset !== undefined && { dataset: { eq: dataset } }) };
  // With no dataset named, each that has this id gets a line of its own.
  const question = { where, problem, isSplit: dataset === undefined };
  const [runs, abandoned] = [useRuns(question), useAbandoned(question)];
  const filter = narrowed(narrowed(params.filter, 'problem_id', id), 'dataset', dataset);
  return (
    <>
      <CurveControls hasCharts={runs.value?.some(hasSteps)}>
        <CompareWith />
      </CurveControls>
      <Loaded from={runs} doing="Reading">
        {(all) => <Curves runs={all} abandoned={abandoned} filter={filter} />}
      </Loaded>
      <GroupList where={where} filters={problem} />
    </>
  );
}
