// Where each record's tokens lie in its rollout's sequences. It takes all of the rollout's tokens to tell.

import { sum } from '../../../lib/base/lists.ts';
import { type End, traceSequences } from '../../../lib/record/sequences.ts';
import { count } from '../format.ts';
import { type RolloutRecord, StoreReader } from '../store-reader.ts';
import type { Side } from './tokens/series.ts';

/** About 60 MB as JSON. Whole prompts grow with the square of the turns. */
const MOST_TOKENS = 10_000_000;
const SKETCH_COLUMNS = ['rollout_id', 'role', 'parent_id', 'num_input_tokens', 'num_output_tokens', 'tensor_shapes'];

export type Turn = End<RolloutRecord>;

export interface RolloutTrace {
  /** By the id of each record that has tokens, parents first. */
  readonly turns: ReadonlyMap<string, Turn>;
  readonly tips: readonly Turn[];
}

/** Tokens of a sequence. */
export interface Span {
  readonly start: number;
  readonly end: number;
}

/** A rollout's records in order, with no text and no lists. */
export const readSketch = (reader: StoreReader, rolloutId: string): Promise<RolloutRecord[]> =>
  reader.trajectory(rolloutId, [...SKETCH_COLUMNS, 'created_at']);

/** The marks of a page and each of its token panels want the same one. */
let last: { key: string; trace: Promise<RolloutTrace> } | undefined;

export function readTrace({ name }: StoreReader, sketch: readonly RolloutRecord[]): Promise<RolloutTrace> {
  const own = sketch.filter(({ role }) => role !== 'grader');
  const key = JSON.stringify([name, own]);
  if (last?.key !== key) last = { key, trace: download(new StoreReader(name), own) };
  return last.trace.catch((error) => {
    last = undefined;
    throw error;
  });
}

async function download(reader: StoreReader, records: readonly RolloutRecord[]): Promise<RolloutTrace> {
  const tokens = sum(records, (record) => (record.num_input_tokens ?? 0) + (record.num_output_tokens ?? 0));
  if (tokens > MOST_TOKENS)
    throw new Error(
      `This rollout's ${count(tokens)} tokens are too many to look for breaks in, or to place attached numbers on. ` +
        'Read them with batch, in Python.',
    );
  const lists = await reader.trajectory(records[0]?.rollout_id ?? '', ['input_tokens', 'output_tokens']);
  const byId = new Map(lists.map((record) => [record.id, record]));
  const { ends, tips } = traceSequences(records.map((record) => ({ ...record, ...byId.get(record.id) })));
  return { turns: new Map(ends.map((end) => [end.record.id, end])), tips };
}

/** The turns of the sequence that ends with this one, from the first. */
export function lineTo(tip: Turn | undefined): Turn[] {
  const line: Turn[] = [];
  for (let turn = tip; turn; turn = turn.before) line.push(turn);
  return line.reverse();
}

/** Where one of a record's two lists lies. A whole prompt starts at 0. */
export function spanOf({ record, length }: Turn, side: Side): Span {
  const reply = length - (record.output_tokens?.length ?? 0);
  return side === 'output'
    ? { start: reply, end: length }
    : { start: reply - (record.input_tokens?.length ?? 0), end: reply };
}
