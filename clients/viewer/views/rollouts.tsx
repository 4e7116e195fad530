import type { VNode } from 'preact';
import { RolloutList } from '../lists/rollout-list.tsx';
import { Filtered } from '../parts/filter.tsx';
import { StepHeading } from '../parts/step-heading.tsx';

/** One step's rollouts, or all of them. */
export const RolloutsView = (): VNode => (
  <>
    <StepHeading title="Rollouts" />
    <Filtered>{(where) => <RolloutList where={where} />}</Filtered>
  </>
);
