// What a judge found: records that cite the messages on which their verdict rests.

import type { RolloutRecord } from '../store-reader.ts';

/** More would push the transcript out of sight. */
const MOST_LEADING = 5;

export interface Citation {
  readonly id: string;
  /** What to call the record, such as `message 3 (tool)`. Unset if the rollout has none of that id. */
  readonly name?: string;
}

export const citedBy = ({ relationships = [] }: RolloutRecord): string[] => [
  ...new Set(relationships.filter(({ relation }) => relation === 'cites').map(({ target_id }) => target_id)),
];

/** The names of a rollout's records, by id. Messages have the numbers that a scan gives them: a conversation at a time. */
export function namesOf(records: readonly RolloutRecord[], messageIds: Iterable<unknown>): Map<string, string> {
  const numbers = new Map(Array.from(messageIds, (id, index) => [id, index + 1]));
  return new Map(
    records.map(({ id, role }) => [id, `${numbers.has(id) ? `message ${numbers.get(id)}` : 'a record'} (${role})`]),
  );
}

/**
 * The annotations to read before the transcript: those that cite it, unless later ones have replaced all their labels. One
 * with a reward stays among the grades, whose order says which counts.
 */
export function findingsAmong(annotations: readonly RolloutRecord[]): RolloutRecord[] {
  const labelsOf = ({ metrics = {} }: RolloutRecord): string[] => Object.keys(metrics);
  const latest = new Map(annotations.flatMap((record) => labelsOf(record).map((name) => [name, record] as const)));
  const standing = new Set(latest.values());
  return annotations
    .filter((record) => standing.has(record) && record.reward === undefined && citedBy(record).length > 0)
    .slice(-MOST_LEADING);
}
