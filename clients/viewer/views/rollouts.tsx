import type { VNode } from 'preact';
import { RolloutList } from '../lists/rollout-list.tsx';
import { Filtered } from '../parts/filter.tsx';
import { StepHeading } from '../parts/step-heading.tsx';
import type { Place } from '../place.ts';

/** One step's rollouts, or all of them. */
export const RolloutsView = (place: Place): VNode => (
  <>
    <StepHeading place={place} title="Rollouts" />
    <Filtered place={place}>{(where) => <RolloutList place={place} where={where} />}</Filtered>
  </>
);
