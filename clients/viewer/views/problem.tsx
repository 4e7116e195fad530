import type { VNode } from 'preact';
import type { Where } from '../../../lib/shapes/reads.ts';
import { CompareWith, CurveControls } from '../curves/controls.tsx';
import { Curves } from '../curves/curves.tsx';
import { useRuns } from '../curves/runs.ts';
import { narrowed } from '../filter-text.ts';
import { GroupList } from '../lists/group-list.tsx';
import { Filtered } from '../parts/filter.tsx';
import { Loaded } from '../parts/states.tsx';
import { go, href, place } from '../place.ts';

/** One problem across steps. */
export function ProblemView(): VNode {
  const { id, dataset, by = 'problem_id' } = place.params;
  return (
    <>
      <div class="heading">
        <h1>
          <small>Problem</small> {id} {dataset !== undefined && <small>in {dataset}</small>}
        </h1>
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
  const runs = useRuns(question);
  const openStep = (step: number): void =>
    go(href('groups', { step, filter: narrowed(narrowed(params.filter, 'problem_id', id), 'dataset', dataset) }));
  return (
    <>
      <CurveControls hasCharts={runs.value?.some(({ rows }) => rows.some(({ key }) => key !== null))}>
        <CompareWith />
      </CurveControls>
      <Loaded from={runs} doing="Reading">
        {(all) => <Curves question={question} runs={all} onPick={openStep} />}
      </Loaded>
      <GroupList where={where} filters={problem} />
    </>
  );
}
