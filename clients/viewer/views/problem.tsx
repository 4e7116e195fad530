import type { VNode } from 'preact';
import type { Where } from '../../../lib/shapes/reads.ts';
import { CompareWith, CurveControls } from '../curves/controls.tsx';
import { Curves } from '../curves/curves.tsx';
import { useRuns } from '../curves/runs.ts';
import { narrowed } from '../filter-text.ts';
import { GroupList } from '../lists/group-list.tsx';
import { Filtered } from '../parts/filter.tsx';
import { Loaded } from '../parts/states.tsx';
import { go, href, type Place } from '../place.ts';

/** One problem across steps. */
export function ProblemView(place: Place): VNode {
  const { id, dataset, by = 'problem_id' } = place.params;
  return (
    <>
      <div class="heading">
        <h1>
          <small>Problem</small> {id} {dataset !== undefined && <small>in {dataset}</small>}
        </h1>
        <a class="push" href={href(place.store, '', { by })} data-key="u">
          All problems
        </a>
      </div>
      <Filtered place={place}>{(where) => <Problem place={place} where={where} />}</Filtered>
    </>
  );
}

function Problem({ place, where }: { place: Place; where: Where }): VNode {
  const { store, params } = place;
  const { id = '', dataset } = params;
  const problem = { problem_id: { eq: id }, ...(dataset !== undefined && { dataset: { eq: dataset } }) };
  // With no dataset named, each that has this id gets a line of its own.
  const question = { where, problem, isSplit: dataset === undefined };
  const runs = useRuns(place, question);
  const openStep = (step: number): void => {
    const filter = narrowed(params.filter, 'problem_id', id);
    go(href(store, 'groups', { step, filter: dataset === undefined ? filter : narrowed(filter, 'dataset', dataset) }));
  };
  return (
    <>
      <CurveControls place={place} hasCharts={runs.value?.some(({ rows }) => rows.some(({ key }) => key !== null))}>
        <CompareWith place={place} />
      </CurveControls>
      <Loaded from={runs} doing="Reading">
        {(all) => <Curves place={place} question={question} runs={all} onPick={openStep} />}
      </Loaded>
      <GroupList place={place} where={where} filters={problem} />
    </>
  );
}
