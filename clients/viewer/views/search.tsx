import type { VNode } from 'preact';
import { Matches } from '../curves/matches.tsx';
import { RolloutList } from '../lists/rollout-list.tsx';
import { Filtered, FilterForm } from '../parts/filter.tsx';
import { Empty } from '../parts/states.tsx';
import { StepNav } from '../parts/step-heading.tsx';
import { changed, FIRST_PAGE, href, type Place } from '../place.ts';

/** The rollouts in which some text occurs, and their share of each step. */
export function SearchView(place: Place): VNode {
  const { q, regex, notes, step } = place.params;
  return (
    <>
      <div class="heading">
        <h1>Search</h1>
        <a class="push" href={href(place.store)} data-key="u">
          Overview
        </a>
      </div>
      <FilterForm place={place}>
        <input
          key={`q=${q}`}
          type="search"
          name="q"
          aria-label="Search"
          placeholder="Text in a message, its reasoning or a tool call"
          defaultValue={q}
          spellcheck={false}
          data-key="/"
        />
        <label class="toggle line">
          <input key={regex} type="checkbox" name="regex" value="1" defaultChecked={Boolean(regex)} />
          Regular expression
        </label>
        <label class="toggle line">
          <input key={notes} type="checkbox" name="notes" value="1" defaultChecked={Boolean(notes)} />
          In grades and notes
        </label>
      </FilterForm>
      <Filtered place={place}>
        {(where) =>
          where.any ? (
            <>
              <Matches place={place} where={where} />
              {step !== undefined && (
                <div class="heading">
                  <h2>Matches in</h2>
                  <a class="chip" href={changed(place, { ...FIRST_PAGE, step: null })} title="Show all steps">
                    Step {step}
                  </a>
                  <StepNav place={place} />
                </div>
              )}
              <RolloutList place={place} where={where} />
            </>
          ) : (
            <Empty>
              Find the rollouts that say or do something, and see at which step that began.
              <br />
              Upper and lower case differ. A regular expression that starts with <code>(?i)</code> takes both.
            </Empty>
          )
        }
      </Filtered>
    </>
  );
}
