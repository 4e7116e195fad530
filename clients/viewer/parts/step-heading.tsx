import type { VNode } from 'preact';
import { readSteps } from '../curves/read-curve.ts';
import { changed, FIRST_PAGE, href, type Place } from '../place.ts';
import { useRead } from '../use-read.ts';
import { Turn } from './pager.tsx';

const VIEWS = { groups: 'Groups', rollouts: 'Rollouts' };

/** The heading of a list that may be of one step, with the ways to the steps on either side. */
export function StepHeading({ place, title }: { place: Place; title: string }): VNode {
  const { store, view, params } = place;
  const { step } = params;
  return (
    <div class="heading">
      <h1>{step === undefined ? title : step === 'none' ? `${title} with no step` : `Step ${step}`}</h1>
      {/^-?\d+$/.test(step ?? '') && <StepNav place={place} />}
      {step !== undefined && (
        <div class="choice wrap">
          {Object.entries(VIEWS).map(([name, label]) => (
            <a key={name} href={href(store, name, { step })} aria-current={name === view}>
              {label}
            </a>
          ))}
        </div>
      )}
      <a class="push" href={href(store)} data-key="u">
        Overview
      </a>
    </div>
  );
}

/** A run may skip steps, so they are taken from its curve. One that has no rewards has no curve either. */
export function StepNav({ place }: { place: Place }): VNode {
  const step = Number(place.params.step);
  const known = useRead((reader) => readSteps(reader), ['steps']).value?.filter((one) => one !== null);
  const steps = known?.length === 0 ? [step - 1, step + 1] : (known ?? []);
  const to = (target?: number): string | false =>
    target !== undefined && changed(place, { ...FIRST_PAGE, step: target });
  return (
    <nav class="pager steps" aria-label="Steps">
      <Turn to={to(steps.findLast((one) => one < step))} label="‹ Previous step" shortcut="p" />
      <Turn to={to(steps.find((one) => one > step))} label="Next step ›" shortcut="n" />
    </nav>
  );
}
