// Decides, for each rollout, whether the judge has to be asked.

import type { Rollout } from '../../../lib/shapes/reads.ts';
import type { StoreClient } from '../../typescript/store-client.ts';
import { type Answer, History } from './history.ts';
import { type Passage, passagesOf } from './passages.ts';
import { digestOf, type Question } from './question.ts';
import { Transcripts } from './transcripts.ts';

export const ROWS_AT_ONCE = 500;

export type Task = { readonly history: History } & (
  | { readonly kind: 'ask'; readonly passages: readonly Passage[]; readonly transcript: string }
  | { readonly kind: 'known'; readonly answer: Answer & { readonly isShown: boolean } }
  | { readonly kind: 'no_text' | 'labelled_by_others' }
);

export interface Source {
  readonly store: StoreClient;
  readonly version: number;
  readonly question: Question;
  readonly retryFailed: boolean;
}

export async function* inRuns<T>(items: AsyncIterable<T> | Iterable<T>, length: number): AsyncGenerator<T[]> {
  const run: T[] = [];
  for await (const item of items) if (run.push(item) === length) yield run.splice(0);
  if (run.length > 0) yield run;
}

/** It reads one batch ahead, so that the judge does not wait for the store. */
export async function* tasksFor(source: Source, rows: AsyncIterable<Rollout>): AsyncGenerator<Task> {
  const all = batches(source, rows);
  for (let batch = await all.next(); !batch.done; ) {
    const next = all.next();
    // Its failure is heard when its turn comes, and never if the scan ends before that.
    next.catch(() => {});
    yield* batch.value;
    batch = await next;
  }
}

async function* batches(source: Source, rows: AsyncIterable<Rollout>): AsyncGenerator<Task[]> {
  const { store, version, question } = source;
  const transcripts = new Transcripts(store, version);
  for await (const run of inRuns(rows, ROWS_AT_ONCE)) {
    const [settled, unread]: [Task[], History[]] = [[], []];
    for (const history of await History.of(store, version, question, run)) {
      const answer = standingAnswer(history, source);
      if (history.isSettledByOthers) settled.push({ kind: 'labelled_by_others', history });
      else if (answer && history.isUnchangedSince(answer)) settled.push({ kind: 'known', history, answer });
      else unread.push(history);
    }
    if (settled.length > 0) yield settled;
    while (unread.length > 0) {
      const read = await transcripts.readSome(unread.map(({ rollout }) => rollout.rollout_id));
      yield read.map((records) => taskFor(unread.shift() as History, passagesOf(records, question), source));
    }
  }
}

const standingAnswer = ({ answer }: History, { retryFailed }: Source): History['answer'] =>
  retryFailed && answer?.value === null ? undefined : answer;

/** A late grade or an attached tensor is one more record, and changes nothing that the judge sees. */
function taskFor(history: History, passages: readonly Passage[], source: Source): Task {
  if (passages.length === 0) return { kind: 'no_text', history };
  const [transcript, answer] = [digestOf(passages).slice(0, 32), standingAnswer(history, source)];
  return answer?.transcript === transcript
    ? { kind: 'known', history, answer }
    : { kind: 'ask', history, passages, transcript };
}
