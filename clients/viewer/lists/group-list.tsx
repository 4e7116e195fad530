import type { VNode } from 'preact';
import { count, decimal } from '../format.ts';
import { NoMatch } from '../parts/filter.tsx';
import { CursorPager, OffsetPager } from '../parts/pager.tsx';
import { Loaded } from '../parts/states.tsx';
import { rewardClass, rewardsOf } from '../parts/reward.tsx';
import { groupHref, href, type Place } from '../place.ts';
import { isEmpty } from '../selection.ts';
import { useRead } from '../use-read.ts';
import { GROUPS_PER_PAGE, type GroupPage, type GroupQuery, type ListedGroup, loadGroupPage } from './group-page.ts';
import { NameCell } from './name-cell.tsx';

const MAX_REWARDS_SHOWN = 16;

export function GroupList({ place, ...query }: GroupQuery & { place: Place }): VNode {
  const { where, filters, order } = query;
  const page = useRead<GroupPage>(
    ({ reader }) => loadGroupPage(reader, query, place),
    ['groups', query, order ? place.params.page : place.params.from],
    { mayReadAll: isEmpty(filters) && !isEmpty(where) },
  );
  const mayCutGroups = Object.keys(where).some((name) => !['dataset', 'problem_id', 'group_id', 'step'].includes(name));
  return (
    <Loaded from={page} doing="Reading">
      {({ rows, next }) =>
        rows.length === 0 ? (
          <NoMatch place={place} where={where} />
        ) : (
          <>
            <GroupTable store={place.store} rows={rows} showsSteps={filters.step === undefined} />
            <div class="heading">
              <p class="note">
                {mayCutGroups && 'Each row has only the rollouts that pass the filter. '}
                {order && 'Ranked by the mean of the finite rewards. Groups that have none come last.'}
              </p>
              {order ? (
                <OffsetPager place={place} size={GROUPS_PER_PAGE} hasMore={next !== undefined} />
              ) : (
                <CursorPager place={place} next={next} />
              )}
            </div>
          </>
        )
      }
    </Loaded>
  );
}

function GroupTable({ store, rows, showsSteps }: GroupPage & { store: string; showsSteps: boolean }): VNode {
  const hasSteps = showsSteps && rows.some(({ group }) => group.step !== null);
  const hasRewards = rows.some(({ group }) => group.rollouts.some(({ reward }) => reward !== null));
  // A narrow window has room for the rewards or the prompt.
  const [promptClass, rewardsClass] = hasRewards ? ['fill optional', undefined] : ['fill', 'optional'];
  return (
    <div class="table">
      <table>
        <thead>
          <tr>
            {hasSteps && <th>Step</th>}
            <th>Problem</th>
            <th class={promptClass}>Prompt</th>
            {hasRewards && <th class="number">Mean</th>}
            <th class={rewardsClass}>Rollouts</th>
          </tr>
        </thead>
        <tbody>
          {rows.map(({ group, prompt }) => (
            <tr key={groupHref(store, group)}>
              {hasSteps && <td>{decimal(group.step)}</td>}
              <NameCell to={groupHref(store, group)} name={group.problem_id} notes={[group.dataset, group.group_id]} />
              <td class={promptClass}>
                <div class="excerpt">{prompt}</div>
              </td>
              {hasRewards && <Mean group={group} />}
              <td class={rewardsClass}>
                <Rewards store={store} group={group} />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** Says how many rollouts it leaves out, which the rewards beside it may be too many to show. */
function Mean({ group }: { group: ListedGroup }): VNode {
  const rewards = group.rollouts.flatMap(({ reward }) => (reward === null ? [] : Number(reward)));
  const notFinite = rewards.filter((reward) => !Number.isFinite(reward)).length;
  const underWay = group.rollouts.filter(({ done }) => done === false).length;
  const ungraded = group.rollouts.length - rewards.length - underWay;
  return (
    <td class="number">
      {decimal(rewardsOf(group).mean)}
      {notFinite > 0 && <small class="warning">{count(notFinite)} not finite</small>}
      {ungraded > 0 && <small>{count(ungraded)} ungraded</small>}
      {underWay > 0 && <small>{count(underWay)} under way</small>}
    </td>
  );
}

function Rewards({ store, group }: { store: string; group: ListedGroup }): VNode {
  const { mean, isFlat } = rewardsOf(group);
  const more = group.rollouts.length - MAX_REWARDS_SHOWN;
  return (
    <div class="rewards">
      {group.rollouts.slice(0, MAX_REWARDS_SHOWN).map(({ rollout_id, reward, done }) => (
        <a
          key={rollout_id}
          class={rewardClass(reward, mean)}
          href={href(store, 'rollout', { id: rollout_id })}
          title={rollout_id}
        >
          {done === false ? 'under way' : reward === null ? 'ungraded' : decimal(reward)}
        </a>
      ))}
      {more > 0 && <small>+{count(more)}</small>}
      {isFlat && mean !== null && <small>flat</small>}
    </div>
  );
}
