import { batchOf, columnsOf, encodeColumn, encodeRows } from '../record/arrow/encode.ts';
import { type Column, PUBLIC_COLUMNS } from '../record/fields.ts';
import { metricsJson } from '../record/metrics.ts';
import { floatJson } from '../record/numbers.ts';
import type { FilledGroup, GroupPage } from '../store/rollouts/groups/groups.ts';
import { arrowPayload, listJson, listPieces, recordPieces } from './record-replies.ts';
import type { Payload } from './replies.ts';

export function groupsJson(page: GroupPage): Promise<Payload> {
  const rolloutPieces = ({
    rollout_id,
    reward,
    metrics = new Map(),
    records,
  }: FilledGroup['rollouts'][number]): Iterable<string> => {
    const rewardJson = reward === undefined ? 'null' : floatJson(reward);
    const before = `{"rollout_id":${JSON.stringify(rollout_id)},"reward":${rewardJson},"metrics":${metricsJson(metrics)},"records":`;
    return listPieces(before, records, recordPieces, '}');
  };
  const groupPieces = ({ rollouts, ...group }: FilledGroup): Iterable<string> =>
    listPieces(`${JSON.stringify(group).slice(0, -1)},"rollouts":`, rollouts, rolloutPieces, '}');
  return listJson('groups', page.groups, groupPieces, page);
}

/** The records, by group, rollout and trajectory, with columns that say whose they are. */
export function groupsArrow(page: GroupPage, columns: readonly Column[]): Payload {
  const rows = page.groups.flatMap(({ completed_at, rollouts }, group) =>
    rollouts.flatMap(({ rollout_id, reward, records }) =>
      records.map((record) => ({ record: { ...record, rollout_id }, group, completed_at, reward })),
    ),
  );
  const names = PUBLIC_COLUMNS.filter((name) => name === 'rollout_id' || columns.includes(name));
  const batch = batchOf(rows.length, [
    ...columnsOf(
      encodeRows(
        rows.map(({ record }) => record),
        names,
      ),
    ),
    [
      'group',
      encodeColumn(
        'int32',
        rows.map(({ group }) => group),
      ),
    ],
    [
      'completed_at',
      encodeColumn(
        'position',
        rows.map(({ completed_at }) => completed_at ?? undefined),
      ),
    ],
    [
      'rollout_reward',
      encodeColumn(
        'float64',
        rows.map(({ reward }) => reward),
      ),
    ],
  ]);
  return arrowPayload([batch], page);
}
