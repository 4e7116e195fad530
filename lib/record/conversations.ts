// A rollout's messages, as the conversations that the model had. A message comes after its parent. Where the tokens of a
// context broke and its messages went on, the relation `follows` names the message before; `opens` says that there is none.
// A message with no link goes with the next one that has a link, or else after the one before it.

import type { Relationship } from './fields.ts';
import { parentsFirst } from './parents.ts';
import { isTurn } from './turn.ts';

export interface Spoken {
  readonly id: string;
  readonly parent_id?: string;
  readonly role?: string;
  readonly content_type?: string;
  readonly num_input_tokens?: number;
  readonly num_output_tokens?: number;
  readonly relationships?: readonly Pick<Relationship, 'target_id' | 'relation'>[];
}

export interface Conversations<R> {
  /** Each from its first message to its last, in the order in which they start. They share what came before a branch. */
  readonly all: R[][];
  /** Messages whose parents are missing or in a circle. They are placed as if they opened a conversation. */
  readonly orphans: R[];
}

const related = (record: Spoken, name: string): string | undefined =>
  record.relationships?.find(({ relation }) => relation === name)?.target_id;

const linkOf = (record: Spoken): string | undefined => related(record, 'follows') ?? record.parent_id;

/** It need not have been read with its tokens. */
export const isMessage = (record: Spoken): boolean =>
  record.role !== 'grader' &&
  (record.role !== 'assistant' ||
    isTurn(record) ||
    Boolean(record.num_input_tokens || record.num_output_tokens || record.content_type?.startsWith('image/')));

/** Takes a rollout's records in order. */
export function conversationsOf<R extends Spoken>(records: readonly R[]): Conversations<R> {
  const { ordered, orphans } = parentsFirst(
    records.filter(({ role }) => role !== 'grader'),
    linkOf,
  );
  const [before, byId] = [new Map<R, R | undefined>(), new Map<string | undefined, R | undefined>()];
  let [unlinked, last]: [R[], R | undefined] = [[], undefined];
  for (const record of ordered) {
    const link = linkOf(record);
    const parent = byId.get(link);
    byId.set(record.id, isMessage(record) ? record : parent);
    if (!isMessage(record)) continue;
    const opens = related(record, 'opens') !== undefined;
    const takesAlong = parent && unlinked.length > 0 && !unlinked.includes(parent);
    if (takesAlong) before.set(unlinked[0] as R, parent);
    before.set(record, takesAlong || (link === undefined && !opens) ? last : parent);
    // A reply ends what leads up to it.
    if (link === undefined && !opens && record.role !== 'assistant') unlinked.push(record);
    else unlinked = [];
    last = record;
  }
  return { all: pathsOf(before), orphans: orphans.filter(isMessage) };
}

function pathsOf<R>(before: ReadonlyMap<R, R | undefined>): R[][] {
  const [paths, places] = [[] as R[][], new Map<R | undefined, { path: R[]; length: number }>()];
  for (const [record, earlier] of before) {
    const { path: shared = [], length = 0 } = places.get(earlier) ?? {};
    const path = length > 0 && shared.length === length ? shared : shared.slice(0, length);
    if (path !== shared) paths.push(path);
    places.set(record, { path, length: path.push(record) });
  }
  return paths;
}
