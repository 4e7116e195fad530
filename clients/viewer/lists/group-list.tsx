import type { VNode } from 'preact';
import { count, decimal } from '../format.ts';
import { rewardClass, rewardsOf } from '../parts/reward.tsx';
import { groupHref, href, type Place } from '../place.ts';
import { isEmpty } from '../selection.ts';
import { type GroupQuery, type ListedGroup, loadGroupPage } from './group-page.ts';
import { PagedList } from './paged-list.tsx';
import { column, Table } from './table.tsx';

const MAX_REWARDS_SHOWN = 16;

export function GroupList({ place, ...query }: GroupQuery & { place: Place }): VNode {
  const { where, filters, order } = query;
  const mayCutGroups = Object.keys(where).some((name) => !['dataset', 'problem_id', 'group_id', 'step'].includes(name));
  return (
    <PagedList
      place={place}
      where={where}
      inputs={['groups', query]}
      size={25}
      mayReadAll={isEmpty(filters) && !isEmpty(where)}
      doing="Reading"
      load={(reader, range) => loadGroupPage(reader, query, range)}
    >
      {(rows, pager) => (
        <>
          <GroupTable place={place} rows={rows} />
          <div class="heading">
            <p class="note">
              {mayCutGroups && 'Each row has only the rollouts that pass the filter. '}
              {order && 'Ranked by the mean of the finite rewards. Groups that have none come last.'}
            </p>
            {pager}
          </div>
        </>
      )}
    </PagedList>
  );
}

function GroupTable({ place: { store, params }, rows }: { place: Place; rows: readonly ListedGroup[] }): VNode {
  const hasSteps = params.step === undefined && rows.some(({ step }) => step !== null);
  const hasRewards = rows.some(({ rollouts }) => rollouts.some(({ reward }) => reward !== null));
  // A narrow window has room for the rewards or the prompt.
  const [promptClass, rewardsClass] = hasRewards ? ['fill optional', ''] : ['fill', 'optional'];
  return (
    <Table<ListedGroup>
      rows={rows}
      heading="Problem"
      nameOf={(group) => ({
        to: groupHref(store, group),
        name: group.problem_id,
        notes: [group.dataset, group.group_id],
      })}
      first={hasSteps && column('Step', ({ step }) => decimal(step), '')}
      columns={[
        column('Prompt', ({ prompt }) => <div class="excerpt">{prompt}</div>, promptClass),
        hasRewards && column('Mean', (group) => <Mean group={group} />),
        column('Rollouts', (group) => <Rewards store={store} group={group} />, rewardsClass),
      ]}
    />
  );
}

/** Says how many rollouts it leaves out, which the rewards beside it may be too many to show. */
function Mean({ group }: { group: ListedGroup }): VNode {
  const rewards = group.rollouts.flatMap(({ reward }) => (reward === null ? [] : Number(reward)));
  const notFinite = rewards.filter((reward) => !Number.isFinite(reward)).length;
  const underWay = group.rollouts.filter(({ done }) => done === false).length;
  const ungraded = group.rollouts.length - rewards.length - underWay;
  return (
    <>
      {decimal(rewardsOf(group).mean)}
      {notFinite > 0 && <small class="warning">{count(notFinite)} not finite</small>}
      {ungraded > 0 && <small>{count(ungraded)} ungraded</small>}
      {underWay > 0 && <small>{count(underWay)} under way</small>}
    </>
  );
}

function Rewards({ store, group }: { store: string; group: ListedGroup }): VNode {
  const { mean, isFlat } = rewardsOf(group);
  const more = group.rollouts.length - MAX_REWARDS_SHOWN;
  return (
    <div class="rewards row">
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
