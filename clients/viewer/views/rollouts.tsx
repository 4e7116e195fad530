import type { VNode } from 'preact';
import { RolloutList } from '../lists/rollout-list.tsx';
import { Filtered } from '../parts/filter.tsx';
import { StepHeading } from '../parts/step-heading.tsx';
import { place, restarted } from '../place.ts';

/** One step's rollouts, or all of them, or those that a label flags. */
export function RolloutsView(): VNode {
  const { flagged, step } = place.params;
  return (
    <>
      <StepHeading title="Rollouts" />
      {flagged && (
        <div class="heading">
          <a class="chip" href={restarted({ flagged: null })} title="Show the others too">
            {flagged} above 0
          </a>
          {step !== undefined && <a href={restarted({ step: null })}>In all steps</a>}
        </div>
      )}
      <Filtered>{(where) => <RolloutList where={where} flagged={flagged} />}</Filtered>
    </>
  );
}
