import { batchOf, columnOf, columnsOf, encodeRows } from '../record/arrow/encode.ts';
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
  const records = rows.map(({ record }) => record);
  const batch = batchOf(rows.length, [
    ...columnsOf(encodeRows(records, names)),
    columnOf('group', 'int32', rows, ({ group }) => group),
    columnOf('completed_at', 'position', rows, ({ completed_at }) => completed_at ?? undefined),
    columnOf('rollout_reward', 'float64', rows, ({ reward }) => reward),
  ]);
  return arrowPayload([batch], page);
}
