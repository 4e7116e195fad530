// A context broke where a prompt did not start with the tokens of its conversation so far.

import { useMemo } from 'preact/hooks';
import type { Rollout } from '../../../lib/shapes/reads.ts';
import { type Loading, useLoad } from '../use-load.ts';
import type { Entry } from './outline.ts';
import type { Side } from './tokens/series.ts';
import { lineTo, type RolloutTrace, readSketch, readTrace, spanOf, type Turn } from './trace.ts';

export interface Parting {
  /** How many tokens the conversation had, and how many of them the prompt starts with. */
  readonly length: number;
  readonly kept: number;
  /** Where the first of the others is. */
  readonly id: string;
  readonly side: Side;
  readonly index: number;
}

/** By the id of the message. Until the tokens are read, only the breaks that records declare are known, with no parting. */
type Breaks = Map<string, Parting | undefined>;

export function useBreaks(row: Rollout, entries: readonly Entry[]): { breaks: Breaks; trace: Loading<unknown> } {
  const { rollout_id, created_at, num_records, num_sequences = 0 } = row;
  // A break starts a sequence.
  const mayHaveBroken = num_sequences > 1;
  const trace = useLoad(
    async (reader) => (mayHaveBroken ? readTrace(reader, await readSketch(reader, rollout_id)) : null),
    [rollout_id, created_at, mayHaveBroken],
    { stamp: String(num_records), rest: 10 },
  );
  const breaks = useMemo(
    (): Breaks =>
      trace.value
        ? breaksAmong(entries, trace.value)
        : new Map(entries.filter(({ follows }) => follows).map(({ id }) => [id, undefined])),
    [trace.value, JSON.stringify(entries.map(({ id }) => id))],
  );
  return { breaks, trace };
}

function breaksAmong(entries: readonly Entry[], { turns }: RolloutTrace): Breaks {
  const own = entries.flatMap(({ id }) => turns.get(id) ?? []);
  return new Map(
    own.flatMap((turn, nth) => {
      const parting = nth > 0 && partingOf(own[nth - 1] as Turn, turn, own);
      return parting ? [[turn.record.id, parting] as const] : [];
    }),
  );
}

function partingOf(last: Turn, turn: Turn, conversation: readonly Turn[]): Parting | undefined {
  if (turn.before === last) return undefined;
  const [had, prompt] = [tokensTo(last), tokensTo(turn).subarray(0, spanOf(turn, 'output').start)];
  const kept = had.findIndex((token, at) => token !== prompt[at]);
  if (kept < 0) return undefined;
  const holders = lineTo(last).filter((one) => spanOf(one, 'input').start <= kept && kept < one.length);
  // The same tokens may first have come on another branch.
  const holder = holders.find((one) => conversation.includes(one)) ?? (holders[0] as Turn);
  const side = kept < spanOf(holder, 'output').start ? 'input' : 'output';
  return { length: had.length, kept, id: holder.record.id, side, index: kept - spanOf(holder, side).start };
}

function tokensTo(last: Turn): Int32Array {
  const tokens = new Int32Array(last.length);
  for (const turn of lineTo(last))
    for (const side of ['input', 'output'] as const)
      tokens.set(turn.record[`${side}_tokens`] ?? [], spanOf(turn, side).start);
  return tokens;
}
