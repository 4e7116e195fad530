import type { VNode } from 'preact';
import { Matches } from '../curves/matches.tsx';
import { RolloutList } from '../lists/rollout-list.tsx';
import { SearchBox, Toggle } from '../parts/controls.tsx';
import { Filtered } from '../parts/filter.tsx';
import { Empty } from '../parts/states.tsx';
import { StepNav } from '../parts/step-heading.tsx';
import { href, place, restarted } from '../place.ts';

/** The rollouts in which some text occurs, and their share of each step. */
export function SearchView(): VNode {
  const { q, regex, notes, step } = place.params;
  const hint = 'Text in a message, its reasoning or a tool call';
  const inputs = (
    <>
      <SearchBox key={`q=${q}`} type="search" name="q" label="Search" placeholder={hint} defaultValue={q} />
      <Toggle key={`regex=${regex}`} name="regex" label="Regular expression" defaultChecked={Boolean(regex)} />
      <Toggle key={`notes=${notes}`} name="notes" label="In grades and notes" defaultChecked={Boolean(notes)} />
    </>
  );
  return (
    <>
      <div class="heading">
        <h1>Search</h1>
        <a class="push" href={href()} data-key="u">
          Overview
        </a>
      </div>
      <Filtered inputs={inputs}>
        {(where) =>
          where.any ? (
            <>
              <Matches where={where} />
              {step !== undefined && (
                <div class="heading">
                  <h2>Matches in</h2>
                  <a class="chip" href={restarted({ step: null })} title="Show all steps">
                    Step {step}
                  </a>
                  <StepNav />
                </div>
              )}
              <RolloutList where={where} />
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
