import type { ComponentChildren, VNode } from 'preact';
import { messageOf } from '../../../lib/base/errors.ts';
import type { Where } from '../../../lib/shapes/reads.ts';
import { takeStep } from '../filter-text.ts';
import { changed, FIRST_PAGE, go, type Place } from '../place.ts';
import { whereOf } from '../selection.ts';
import { Failure } from './states.tsx';

/** Puts its inputs in the URL, each under its name. On a step's page, `step=5` goes to that step. */
export function FilterForm({ place, children }: { place: Place; children?: ComponentChildren }): VNode {
  const { filter, step } = place.params;
  const submit = (event: Event): void => {
    event.preventDefault();
    const inputs = [...(event.currentTarget as HTMLFormElement).querySelectorAll('input')];
    const given = Object.fromEntries(
      inputs.map(({ name, type, checked, value }) => [name, ((type !== 'checkbox' || checked) && value) || null]),
    );
    const typed = step === undefined ? undefined : takeStep(given.filter ?? '');
    go(
      changed(place, { ...FIRST_PAGE, ...given, ...(typed?.step && { step: typed.step, filter: typed.rest || null }) }),
    );
  };
  return (
    <form class="filters wrap" onSubmit={submit}>
      {children}
      <input
        key={`${step} ${filter}`}
        class="mono"
        name="filter"
        aria-label="Filter"
        placeholder="Filter: step>=10 reward<1 dataset=math stop_reason=length"
        defaultValue={filter}
        autocomplete="off"
        spellcheck={false}
        data-key="/"
      />
      <button type="submit">Apply</button>
    </form>
  );
}

/** What `children` make of the place's `where`, or else what is wrong with its text. */
export function Filtered({ place, children }: { place: Place; children: (where: Where) => ComponentChildren }): VNode {
  let where: Where;
  try {
    where = whereOf(place);
  } catch (error) {
    return <Failure>{messageOf(error)}</Failure>;
  }
  return <>{children(where)}</>;
}
