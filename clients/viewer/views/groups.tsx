import type { VNode } from 'preact';
import type { Filters, StatsRow, Where } from '../../../lib/shapes/reads.ts';
import { count, decimal } from '../format.ts';
import { GroupList } from '../lists/group-list.tsx';
import { Choice, choiceIn, Facts } from '../parts/controls.tsx';
import { Filtered } from '../parts/filter.tsx';
import { StepHeading } from '../parts/step-heading.tsx';
import { place } from '../place.ts';
import { withinStep } from '../selection.ts';
import { useRead } from '../use-read.ts';

const SORTS = { added: 'As added', best: 'Best first', worst: 'Worst first' };

/** One step's groups, or all of them. Only a step's are ranked, since a ranking reads all that it ranks. */
export function GroupsView(): VNode {
  const { step, sort } = place.params;
  const filters = withinStep();
  const order = step === undefined ? undefined : sort === 'best' ? '-reward' : sort === 'worst' ? 'reward' : undefined;
  return (
    <>
      <StepHeading title="Groups" />
      <Filtered>
        {(where) => (
          <>
            {step !== undefined && (
              <div class="heading">
                <Choice {...choiceIn('sort', SORTS)} />
                <StepFacts where={where} filters={filters} />
              </div>
            )}
            <GroupList where={where} filters={filters} order={order} />
          </>
        )}
      </Filtered>
    </>
  );
}

/** The list below asks the same, and reports any failure. */
function StepFacts(query: { where: Where; filters: Filters }): VNode | null {
  const { value: [row] = [], error } = useRead<StatsRow[]>((reader) => reader.stats(query), ['step', query]);
  if (!row || error) return null;
  return (
    <Facts
      of={{
        'Mean reward': row.reward.mean !== null && `${decimal(row.reward.mean)} ± ${decimal(row.reward.std)}`,
        'Rewarded rollouts': count(row.rollouts),
        Unrewarded: row.unrewarded > 0 && count(row.unrewarded),
        'Not finite': row.non_finite > 0 && <span class="warning">{count(row.non_finite)}</span>,
        'Flat groups': row.groups > 0 && `${count(row.flat_groups)} of ${count(row.groups)}`,
      }}
    />
  );
}
