import type { ComponentChildren, VNode } from 'preact';
import { messageOf } from '../../../lib/base/errors.ts';
import type { Where } from '../../../lib/shapes/reads.ts';
import { takeStep } from '../filter-text.ts';
import { go, place, restarted } from '../place.ts';
import { whereOf } from '../selection.ts';
import { SearchBox } from './controls.tsx';
import { Failure } from './states.tsx';

const EXAMPLE = 'Filter: step>=10 reward<1 dataset=math stop_reason=length';

interface FilteredProps {
  /** They come before the filter's box. */
  readonly inputs?: ComponentChildren;
  readonly children: (where: Where) => ComponentChildren;
}

/**
 * A form that puts its inputs in the URL, each under its name, and then what `children` make of the place's `where`, or
 * else what is wrong with its text. On a step's page, `step=5` goes to that step.
 */
export function Filtered({ inputs, children }: FilteredProps): VNode {
  const { filter, step } = place.params;
  const submit = (event: Event): void => {
    event.preventDefault();
    const boxes = [...(event.currentTarget as HTMLFormElement).querySelectorAll('input')];
    const given = Object.fromEntries(
      boxes.map(({ name, type, checked, value }) => [name, ((type !== 'checkbox' || checked) && value) || null]),
    );
    const typed = step === undefined ? undefined : takeStep(given.filter ?? '');
    go(restarted({ ...given, ...(typed?.step && { step: typed.step, filter: typed.rest || null }) }));
  };
  return (
    <>
      <form class="filters wrap" onSubmit={submit}>
        {inputs}
        <SearchBox
          key={`${step} ${filter}`}
          class="mono"
          name="filter"
          label="Filter"
          placeholder={EXAMPLE}
          defaultValue={filter}
        />
        <button type="submit">Apply</button>
      </form>
      {withWhere(children)}
    </>
  );
}

function withWhere(draw: FilteredProps['children']): ComponentChildren {
  try {
    return draw(whereOf());
  } catch (error) {
    return <Failure>{messageOf(error)}</Failure>;
  }
}
