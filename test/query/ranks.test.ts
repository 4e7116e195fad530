import { describe, expect, test } from 'vitest';
import { Random } from '../simulator/random.ts';
import { SEED } from '../support/arbitrary-records.ts';
import { folderBackend } from '../support/backends.ts';
import { range } from '../support/records.ts';
import { serve, serveStore } from '../support/serve.ts';
import { sized } from '../support/size.ts';

const [SIZE, WORLD, LIMIT] = [4, 4, 6];
const rewardsOf = ({ groups }) => groups.map(({ rollouts }) => rollouts.map(({ reward }) => reward));

describe('a page of groups', () => {
  const turns = (rollout_id: string, last: object = {}) => [
    { id: `${rollout_id}-0`, rollout_id, problem_id: 'p', policy_version: 3, reward: 0 },
    { id: `${rollout_id}-1`, rollout_id, sequence_order: 1, reward: 1, ...last },
  ];

  test('has the current values, and ranks choose it by those at the end of the add that completed each group', async () => {
    const store = await serveStore(folderBackend.newEnv());
    const groups = (query = {}) => store.require(200, 'GET', '/groups', { query: { size: 2, ...query } });
    await store.add([...turns('a'), ...turns('b', { policy_version: 1 })]);
    await store.add([{ id: 'regrade', rollout_id: 'a', sequence_order: 9, reward: 5 }, ...turns('c')], { flush: true });
    expect(await groups()).toMatchObject({ groups: [{ completed_at: 2, group_id: null }], version: 7 });
    expect(rewardsOf(await groups())).toEqual([[5, 1]]);
    expect(rewardsOf(await groups({ as_of: 4 }))).toEqual([[1, 1]]);
    expect(rewardsOf(await groups({ where: { reward: 5 } }))).toEqual([[5]]);
    expect(rewardsOf(await groups({ skip_flat: true }))).toEqual([[5, 1]]);
    const rank = { shard: '0/2', limit: 1 };
    expect(await groups(rank)).toMatchObject({ is_full: true, groups: [{ rollouts: [{ reward: 5 }, { reward: 1 }] }] });
    expect(await groups({ ...rank, skip_flat: true })).toMatchObject({ is_full: false, groups: [] });
    expect(rewardsOf(await groups({ ...rank, where: { reward: 1 } }))).toEqual([[1]]);
    expect(rewardsOf(await groups({ ...rank, skip_flat: true, as_of: 7 }))).toEqual([[5, 1]]);
    const fresh = await groups({ where: { oldest_policy_version: { gte: 2 } } });
    expect(fresh.groups).toMatchObject([{ completed_at: 2, rollouts: [{ rollout_id: 'a' }] }]);
  });

  test('wait seals, answers once there are enough groups, and otherwise with what there is', async () => {
    const store = await serveStore(folderBackend.newEnv());
    const groups = (query = {}) => store.require(200, 'GET', '/groups', { query: { size: 2, ...query } });
    const waiting = groups({ wait: 20 });
    await store.add(turns('a'));
    await store.add(turns('b'));
    expect(rewardsOf(await waiting)).toEqual([[1, 1]]);
    expect(await groups({ wait: 0.2, limit: 2 })).toMatchObject({ groups: [{}], next: 4, has_more: false });
    expect(await groups({ wait: 0.2, limit: 2, shard: '0/2' })).toMatchObject({ groups: [], next: 0, has_more: false });
  });
});

test.for(range(sized(1, 2)).map((nth) => SEED + nth))(
  'four ranks get every group exactly once, and the same again after a restart (seed %i)',
  async (seed) => {
    const random = new Random(seed);
    const env = folderBackend.newEnv({ ROLLOUT_MERGE_AFTER_GENERATIONS: '4' });
    const first = await serve(env);
    const store = await first.api.createStore();

    // The same problem comes twice in a step, and a group's members may be sampled in two steps.
    const groupIds = range(3 * LIMIT).map((nth) => `group-${nth}`);
    const adds = groupIds.flatMap((group_id, nth) =>
      range(SIZE).flatMap((member) => {
        const rollout_id = `${group_id}-${member}`;
        const start = {
          id: `${rollout_id}-0`,
          rollout_id,
          group_id,
          problem_id: `p${nth % 2}`,
          step: (nth >> 2) + (member >> 1),
        };
        const end = { id: `${rollout_id}-1`, rollout_id, sequence_order: 1, reward: random.between(0, 3) };
        const at = nth + random.between(0, 2);
        const fate = random.weighted({ whole: 5, late: 2, failed: 1, killed: 2, sentTwice: 1 });
        if (fate === 'late')
          return [
            { at, records: [start] },
            { at: at + random.between(1, 9), records: [end] },
          ];
        if (fate === 'failed') return [{ at, records: [start, { ...end, reward: 'NaN' }] }];
        // A killed worker leaves half a rollout, and another samples the member anew.
        const before = {
          killed: [{ ...start, id: `${rollout_id}-dead`, rollout_id: `${rollout_id}-dead` }],
          sentTwice: [start, end],
        }[fate];
        return [...(before ? [{ at, records: before }] : []), { at: at + 1, records: [start, end] }];
      }),
    );

    const train = (api: typeof store) =>
      Promise.all(
        range(WORLD).map(async (rank) => {
          const pages = [];
          for (let from = 0; pages.length < groupIds.length / LIMIT; ) {
            const query = { size: SIZE, limit: LIMIT, from, wait: 1, shard: `${rank}/${WORLD}`, columns: 'reward' };
            const { groups, next } = await api.require(200, 'GET', '/groups', { query });
            if (next > from) pages.push({ groups, next });
            from = next;
          }
          return pages;
        }),
      );
    const training = train(store);
    for (const { records } of adds.sort((a, b) => a.at - b.at)) await store.add(records);
    const ranks = await training;

    const delivered = ranks.flat().flatMap(({ groups }) => groups);
    expect(delivered.map(({ group_id }) => group_id).sort()).toEqual(groupIds.toSorted());
    for (const { group_id, rollouts } of delivered)
      expect(rollouts.map(({ rollout_id }) => rollout_id).sort()).toEqual(
        range(SIZE).map((member) => `${group_id}-${member}`),
      );
    expect(new Set(ranks.map((pages) => String(pages.map(({ next }) => next)))).size).toBe(1);

    await store.cleanup();
    await first.close();
    expect(await train((await serve(env)).api.store())).toEqual(ranks);
  },
);
