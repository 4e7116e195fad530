import type { VNode } from 'preact';
import { readSteps } from '../curves/read-curve.ts';
import { href, place, restarted } from '../place.ts';
import { useRead } from '../use-read.ts';
import { Choice } from './controls.tsx';
import { Turn } from './pager.tsx';

const VIEWS = { groups: 'Groups', rollouts: 'Rollouts' };

/** The heading of a list that may be of one step, with the ways to the steps on either side. */
export function StepHeading({ title }: { title: string }): VNode {
  const { step } = place.params;
  return (
    <div class="heading">
      <h1>{step === undefined ? title : step === 'none' ? `${title} with no step` : `Step ${step}`}</h1>
      {/^-?\d+$/.test(step ?? '') && <StepNav />}
      {step !== undefined && <Choice options={VIEWS} chosen={place.view} to={(view) => href(view, { step })} />}
      <a class="push" href={href()} data-key="u">
        Overview
      </a>
    </div>
  );
}

/** A run may skip steps, so they are taken from its curve. One that has no rewards has no curve either. */
export function StepNav(): VNode {
  const step = Number(place.params.step);
  const known = useRead((reader) => readSteps(reader), ['steps']).value?.filter((one) => one !== null);
  const steps = known?.length === 0 ? [step - 1, step + 1] : (known ?? []);
  const to = (target?: number): string | false => target !== undefined && restarted({ step: target });
  return (
    <nav class="pager steps" aria-label="Steps">
      <Turn to={to(steps.findLast((one) => one < step))} label="‹ Previous step" shortcut="p" />
      <Turn to={to(steps.find((one) => one > step))} label="Next step ›" shortcut="n" />
    </nav>
  );
}
