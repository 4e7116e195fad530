// A sequence is the tokens that the model saw and wrote in one context. A record's tokens extend:
//
// - with `parent_id`, the sequence that ends with that record;
// - else with both lists, the longest earlier sequence that its whole prompt starts with, if there is one;
// - else with one list, the sequence of the record before it.
//
// A record with both lists and no such prefix starts a sequence, unless a prompt still waits for its first reply. Then it
// has only the last piece of that prompt, such as a template's opening of the reply, and so have the replies after it.
// Extending one anywhere but at its tip starts another. Python's batch has the same rules, and its tests hold both to them.

import { countBelow } from '../base/lists.ts';
import { parentsFirst } from './parents.ts';

type Tokens = ArrayLike<number>;

export interface Traced {
  readonly id: string;
  readonly parent_id?: string;
  readonly input_tokens?: Tokens;
  readonly output_tokens?: Tokens;
  /** The four numbers of the `End` that an earlier trace found. It stands in for the tokens. */
  readonly sequence_end?: Tokens;
}

/** Where a record's tokens end. */
export interface End<R> {
  readonly record: R;
  /** What it extends. Not known for a record that came with its `sequence_end`. */
  readonly before?: End<R>;
  /** Sequences count from 0, in the order in which they start. */
  readonly sequence: number;
  /** Of all the tokens up to here. */
  readonly length: number;
  readonly hash: number;
  /** Its prompts come in pieces: it has had no reply yet, or its last reply brought only the end of its prompt. */
  readonly isInPieces: boolean;
}

export interface Trace<R> {
  /** For each record with tokens. */
  readonly ends: End<R>[];
  /** The last end of each sequence. */
  readonly tips: End<R>[];
  /** Records whose parents are missing or in a circle. They are traced as if they started a sequence. */
  readonly orphans: R[];
}

const NONE: Tokens = [];

export const hasTokens = ({ input_tokens, output_tokens }: Traced): boolean =>
  Boolean(input_tokens?.length || output_tokens?.length);

/** Takes a rollout's records in order, less its graders'. */
export function traceSequences<R extends Traced>(records: readonly R[]): Trace<R> {
  const { ordered, orphans } = parentsFirst(records, ({ parent_id }) => parent_id);
  const [ends, tips, prefixes]: [End<R>[], End<R>[], Prefixes<R>] = [[], [], new Prefixes()];
  const endOf = new Map<string | undefined, End<R> | undefined>();
  let last: End<R> | undefined;

  const extend = (record: R): End<R> => {
    const { parent_id, input_tokens: input = NONE, output_tokens: output = NONE } = record;
    const hasBoth = parent_id === undefined && input.length > 0 && output.length > 0;
    const prefix = hasBoth ? prefixes.longestOf(input) : undefined;
    const joins = hasBoth && !prefix && last?.isInPieces === true && tips[last.sequence] === last;
    const before = hasBoth && !joins ? prefix : parent_id === undefined ? last : endOf.get(parent_id);
    const [length, shared] = [before?.length ?? 0, prefix?.length ?? 0];
    return {
      record,
      before,
      sequence: before && tips[before.sequence] === before ? before.sequence : tips.length,
      length: length + input.length - shared + output.length,
      hash: hashOn(hashOn(before?.hash ?? 0, input, shared), output),
      isInPieces: output.length > 0 ? joins : (before?.isInPieces ?? true),
    };
  };

  for (const record of ordered) {
    const [sequence, length = 0, hash = 0, inPieces] = Array.from(record.sequence_end ?? NONE);
    const end = hasTokens(record)
      ? extend(record)
      : sequence === undefined
        ? undefined
        : { record, sequence, length, hash, isInPieces: inPieces === 1 };
    endOf.set(record.id, end ?? endOf.get(record.parent_id));
    if (end || record.parent_id !== undefined) last = endOf.get(record.id);
    if (!end) continue;
    ends.push(end);
    tips[end.sequence] = end;
    prefixes.add(end);
  }
  return { ends, tips, orphans };
}

/** Seals store these hashes, so this is part of the format. */
function hashOn(start: number, tokens: Tokens, from = 0, until = tokens.length): number {
  let hash = start;
  for (let at = from; at < until; at++) {
    hash = Math.imul(hash ^ (tokens[at] as number), 0x9e3779b1) + 1;
    hash ^= hash >>> 15;
  }
  return hash;
}

/** The ends so far, by their length and hash. Of equal ones, the last. */
class Prefixes<R> {
  readonly #lengths: number[] = [];
  readonly #ends = new Map<string, End<R>>();

  add(end: End<R>): void {
    const at = countBelow(this.#lengths, end.length);
    if (this.#lengths[at] !== end.length) this.#lengths.splice(at, 0, end.length);
    this.#ends.set(`${end.length} ${end.hash}`, end);
  }

  longestOf(prompt: Tokens): End<R> | undefined {
    let [hash, hashed, longest]: [number, number, End<R> | undefined] = [0, 0, undefined];
    for (const length of this.#lengths) {
      if (length > prompt.length) break;
      [hash, hashed] = [hashOn(hash, prompt, hashed, length), length];
      longest = this.#ends.get(`${length} ${hash}`) ?? longest;
    }
    return longest;
  }
}
