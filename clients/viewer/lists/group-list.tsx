import type { VNode } from 'preact';
import type { Where } from '../../../lib/shapes/reads.ts';
import { count, decimal } from '../format.ts';
import { rewardClass, rewardsOf } from '../parts/reward.tsx';
import { groupHref, href, place } from '../place.ts';
import { type GroupQuery, type ListedGroup, loadGroupPage } from './group-page.ts';
import { PagedList } from './paged-list.tsx';
import { column, Table } from './table.tsx';

const MAX_REWARDS_SHOWN = 16;

const mayCutGroups = ({ and = [], ...tests }: Where): boolean =>
  Object.keys(tests).some((name) => !['dataset', 'problem_id', 'group_id', 'step'].includes(name)) ||
  and.some(mayCutGroups);

export function GroupList(query: GroupQuery): VNode {
  const { where, order } = query;
  const note = [
    mayCutGroups(where) ? 'Each row has only the rollouts that pass the filter. ' : '',
    order ? 'Ranked by the mean of the finite rewards. Groups that have none come last.' : '',
  ].join('');
  return (
    <PagedList name="groups" query={query} size={25} doing="Reading" load={loadGroupPage} note={note}>
      {(rows) => <GroupTable rows={rows} />}
    </PagedList>
  );
}

function GroupTable({ rows }: { rows: readonly ListedGroup[] }): VNode {
  const hasSteps = place.params.step === undefined && rows.some(({ step }) => step !== null);
  const hasRewards = rows.some(({ rollouts }) => rollouts.some(({ reward }) => reward !== null));
  return (
    <Table<ListedGroup>
      rows={rows}
      heading="Problem"
      nameOf={(group) => ({
        to: groupHref(group),
        name: group.problem_id,
        text: group.prompt,
        notes: [group.dataset, group.group_id],
      })}
      first={hasSteps && column('Step', ({ step }) => decimal(step), '')}
      columns={[
        hasRewards && column('Mean', (group) => <Mean group={group} />),
        column('Rollouts', (group) => <Rewards group={group} />, ''),
      ]}
    />
  );
}

/** Says how many rollouts it leaves out, which the rewards beside it may be too many to show. */
function Mean({ group }: { group: ListedGroup }): VNode {
  const { rewards, mean } = rewardsOf(group.rollouts);
  const notFinite = rewards.filter((reward) => !Number.isFinite(reward)).length;
  const underWay = group.rollouts.filter(({ done }) => done === false).length;
  const ungraded = group.rollouts.length - rewards.length - underWay;
  return (
    <>
      {decimal(mean)}
      {notFinite > 0 && <small class="warning">{count(notFinite)} not finite</small>}
      {ungraded > 0 && <small>{count(ungraded)} ungraded</small>}
      {underWay > 0 && <small>{count(underWay)} under way</small>}
    </>
  );
}

function Rewards({ group }: { group: ListedGroup }): VNode {
  const { mean, isFlat } = rewardsOf(group.rollouts);
  const more = group.rollouts.length - MAX_REWARDS_SHOWN;
  return (
    <div class="rewards row">
      {group.rollouts.slice(0, MAX_REWARDS_SHOWN).map(({ rollout_id, reward, done }) => (
        <a
          key={rollout_id}
          class={rewardClass(reward, mean)}
          href={href('rollout', { id: rollout_id })}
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
