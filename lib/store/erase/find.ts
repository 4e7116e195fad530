// What an erasure takes: whole rollouts, of every attempt.

import pMap from 'p-map';
import { type Span, spansOf } from '../../base/spans.ts';
import type { TableEntry } from '../../format/manifest.ts';
import type { Condition } from '../../record/condition.ts';
import { HashSet, hashText } from '../../summary/hashes.ts';
import { textAt } from '../../summary/texts.ts';
import { laterRecords } from '../hide/later-records.ts';
import { type Found, findInTable } from '../read/table-reader.ts';
import { type View, withRewound } from '../read/view.ts';
import { loadHashes } from '../summary/files.ts';
import { type PartTest, Rollouts } from '../summary/rollouts.ts';
import { entryOf, noteOf } from './erased-list.ts';
import { type ErasedMember, membersAmong } from './members.ts';

const TABLES_AT_ONCE = 32;

export interface Erasure {
  readonly spans: readonly Span[];
  /** What the erased list gains. */
  readonly lines: readonly string[];
}

export async function findByName(view: View, rolloutIds: readonly string[]): Promise<Erasure> {
  const { attempts, version } = view;
  const [records, named] = [await recordsOf(withRewound(view, []), rolloutIds), new Set(rolloutIds)];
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

  // Only a group that keeps a rollout has any use for a note.
  const rollouts = new Rollouts(view);
  const { all, hasSplitKeys } = rollouts.blocks;
  const lastStep = Math.max(...all.flatMap(({ from, steps }) => (from < before && steps ? steps[1] : [])));
  const sharing = all.filter(
    ({ reach, steps }) =>
      Math.min(reach.groups, reach.placing) < before || (hasSplitKeys && !(steps && steps[0] > lastStep)),
  );
  const isEarlier: PartTest = (rows) => (row) => (rows.numbers('position')[row] as number) < before;
  const members: ErasedMember[][] = [];
  for (const span of rollouts.windows(sharing, before))
    members.push(await membersAmong(rollouts, await rollouts.touching(span), isEarlier, view.version));
  return {
    spans: [{ from: 0, until: before }, ...later],
    lines: [...later.map((span) => noteOf('range', span)), ...notesOf(members.flat())],
  };
}

/** One for each rollout: the last. */
const notesOf = (members: readonly ErasedMember[]): string[] =>
  [...new Map(members.map((member) => [member.began, member])).values()].map((member) => noteOf('member', member));

async function recordsOf(view: View, rolloutIds: readonly string[]): Promise<Found<'id'>[]> {
  const where: Condition[] = [{ column: 'rollout_id', op: 'in', value: rolloutIds }];
  const hashes = HashSet.of(Float64Array.from(rolloutIds, (id) => hashText(id)));
  const search = async (table: TableEntry): Promise<Found<'id'>[]> => {
    // A damaged table is in the way only if its summary cannot rule it out.
    const blocks = table.damage ? await loadHashes(view.store, table) : undefined;
    if (blocks?.every(({ rollouts }) => hashes.shared(rollouts).length === 0)) return [];
    return findInTable(view, table, ['id'], where, { from: 0, until: view.version });
  };
  return (await pMap(view.tables, search, { concurrency: TABLES_AT_ONCE })).flat();
}
