// What an erasure takes: whole rollouts, of every attempt.

import { groupBy } from '../../base/lists.ts';
import { type Span, spansOf, unite } from '../../base/spans.ts';
import { entryOf, noteOf } from '../files/erased-list.ts';
import { findRows } from '../read/table-reader.ts';
import { type View, withRewound } from '../read/view.ts';
import { textAt } from '../rollouts/frame/texts.ts';
import { type ErasedMember, membersAmong } from '../rollouts/groups/members.ts';
import { laterRecords } from '../rollouts/later-records.ts';
import { type PartTest, Rollouts } from '../rollouts/rollouts.ts';
import { type Block, Blocks } from '../rollouts/summary/blocks.ts';

export interface Erasure {
  readonly spans: readonly Span[];
  /** What the erased list gains. */
  readonly lines: readonly string[];
}

export async function findByName(view: View, rolloutIds: readonly string[]): Promise<Erasure> {
  const { attempts, version } = view;
  const records = await findRows(
    withRewound(view, []),
    ['id'],
    [{ column: 'rollout_id', op: 'in', value: rolloutIds }],
  );
  const named = new Set(rolloutIds);
  const isNamed: PartTest = (rows) => (row) => named.has(textAt(rows.texts('rollout_id'), row) as string);
  const members: ErasedMember[] = [];
  const sealedIn = records.map(({ position }) => attempts.at(position));
  for (const attempt of new Set(records.length > 0 ? [...sealedIn, attempts.current] : [])) {
    const rollouts = new Rollouts(view.asOf(Math.min(version, attempts.endOf(attempt))));
    members.push(...(await membersAmong(rollouts, await rollouts.named(rolloutIds), isNamed, version)));
  }
  return {
    spans: spansOf(records.map(({ position }) => position)),
    lines: [
      ...rolloutIds.map((id) => entryOf('rollout_id', id)),
      ...records.map(({ id }) => entryOf('id', id)),
      ...notesOf(members),
    ],
  };
}

export async function findBefore(view: View, before: number): Promise<Erasure> {
  const positions: number[][] = [];
  for await (const records of laterRecords(view, before)) positions.push(records.map(({ position }) => position));
  const later = spansOf(positions.flat());

  // An abandoned attempt may show more of a group than any later one does.
  const end = sharingGroups(new Blocks(withRewound(view, [])), before).at(-1)?.until ?? 0;
  const ended = view.attempts.rewinds.filter(({ to, version }) => version > before && to < Math.min(end, version));
  const isEarlier: PartTest = (rows) => (row) => (rows.numbers('position')[row] as number) < before;
  const members: ErasedMember[][] = [];
  for (const { version } of [...ended, view]) {
    const rollouts = new Rollouts(view.asOf(version));
    for (const span of rollouts.windows(sharingGroups(rollouts.blocks, before), before))
      members.push(await membersAmong(rollouts, await rollouts.touching(span), isEarlier, view.version));
  }
  return {
    spans: [{ from: 0, until: before }, ...later],
    lines: [...later.map((span) => noteOf('range', span)), ...notesOf(members.flat())],
  };
}

/** Those that may have a rollout of a group that began below this position. Only such a group has any use for a note. */
function sharingGroups({ all, hasSplitKeys }: Blocks, before: number): Block[] {
  const lastStep = Math.max(...all.flatMap(({ from, steps }) => (from < before && steps ? steps[1] : [])));
  return all.filter(
    ({ reach, steps }) =>
      Math.min(reach.groups, reach.placing) < before || (hasSplitKeys && !(steps && steps[0] > lastStep)),
  );
}

/** One for each rollout, with the siblings that it had in any attempt. */
function notesOf(members: readonly ErasedMember[]): string[] {
  return [...groupBy(members, ({ began }) => began).values()].map((own) => {
    const spans = unite(own.map(({ siblings }) => siblings));
    return noteOf('member', { ...own.at(-1), siblings: { from: spans[0]?.from, until: spans.at(-1)?.until } });
  });
}
