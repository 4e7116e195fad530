import { MESSAGE_COLUMNS } from '../../../lib/shapes/message.ts';
import type { Rollout } from '../../../lib/shapes/reads.ts';
import type { RolloutRecord, StoreReader } from '../store-reader.ts';
import type { Search } from './matcher.ts';
import type { Entry } from './outline.ts';

export interface Shown extends Entry {
  readonly record: RolloutRecord;
}

export async function readMessages(reader: StoreReader, entries: readonly Entry[]): Promise<Shown[]> {
  const ids = entries.map(({ id }) => id);
  const byId = await reader.records(ids, MESSAGE_COLUMNS);
  return entries.flatMap((entry) => {
    const record = byId.get(entry.id);
    return record ? { ...entry, record } : [];
  });
}

export async function readRow(reader: StoreReader, rolloutId: string): Promise<Rollout | undefined> {
  return (await reader.rollouts({ where: { rollout_id: { eq: rolloutId } }, limit: 1 })).rollouts[0];
}

/** The ids of the rollout's records in which the search hits: turns, grades and notes alike. */
export async function readHits(reader: StoreReader, rolloutId: string, { text, isRegex }: Search): Promise<string[]> {
  if (text === '') return [];
  const test = isRegex ? { matches: text } : { contains: text };
  const lists = await Promise.all(
    [{ text: test }, { notes: test }].map((tests) =>
      reader.list({ filters: { rollout_id: { eq: rolloutId }, ...tests }, columns: ['id'] }),
    ),
  );
  return lists.flatMap(({ records }) => records.map(({ id }) => id));
}
