// A record's per-token lists, lined up for its input and for its output.

import { LIST_COLUMNS } from '../../../../lib/shapes/message.ts';
import type { RolloutRecord, StoreReader } from '../../store-reader.ts';

const TOKEN_COLUMNS = [...LIST_COLUMNS, 'num_input_tokens', 'num_output_tokens'];

/** NaN and the infinities are numbers here, a stored null is null, and a token that was given nothing has undefined. */
export type Values = readonly (number | null | undefined)[];

/** A list is empty if the record lacks it. */
export interface Series {
  readonly length: number;
  readonly ids: readonly number[];
  readonly logprobs: Values;
  readonly refs: Values;
  readonly advantages: Values;
  readonly mask: Values;
}

export type Side = 'output' | 'input';

export async function readSeries(reader: StoreReader, id: string): Promise<Record<Side, Series>> {
  const record: Partial<RolloutRecord> = (await reader.records([id], TOKEN_COLUMNS)).get(id) ?? {};
  const { input_tokens = [], output_tokens = [] } = record;
  const [inputLogprobs, outputLogprobs] = [numbers(record.input_logprobs), numbers(record.output_logprobs)];
  const inputs = Math.max(input_tokens.length, inputLogprobs.length) || (record.num_input_tokens ?? 0);
  const outputs = Math.max(output_tokens.length, outputLogprobs.length) || (record.num_output_tokens ?? 0);
  // Some trainers keep a value for each token of the prompt as well.
  const part = (side: Side, list: Values): Values => {
    const split = list.length === inputs + outputs ? inputs : 0;
    return side === 'input' ? list.slice(0, split) : list.slice(split);
  };
  const series = (side: Side, ids: readonly number[], logprobs: Values): Series => {
    const [refs = [], advantages = [], mask = []] = [record.ref_logprobs, record.advantages, record.loss_mask].map(
      (list) => part(side, numbers(list)),
    );
    const length = Math.max(...[ids, logprobs, refs, advantages, mask].map((list) => list.length));
    return { length, ids, logprobs, refs, advantages, mask };
  };
  return {
    output: series('output', output_tokens, outputLogprobs),
    input: series('input', input_tokens, inputLogprobs),
  };
}

/** The API sends NaN and the infinities as text. */
export const numbers = (list: readonly unknown[] = []): Values =>
  list.map((value) => (value === null ? null : Number(value)));

/** No sampler draws a token as unlikely as this. */
const PLACEHOLDER = -100;

/** Logprobs with nothing where a token outside the loss has a placeholder, such as -9999. */
export const withoutPlaceholders = (logprobs: Values, mask: Values): Values =>
  logprobs.map((value, at) => (mask[at] === 0 && Number(value) <= PLACEHOLDER ? undefined : value));

/** Those of the tokens in the loss. Where none is, as in a prompt, all but the placeholders. */
export const countedLogprobs = ({ logprobs, mask }: Series): Values =>
  mask.some(Boolean)
    ? logprobs.map((value, at) => (mask[at] === 0 ? undefined : value))
    : withoutPlaceholders(logprobs, mask);

/** The indexes of the least likely tokens, from the least. */
export function leastLikely(series: Series, most: number): number[] {
  const logprobs = countedLogprobs(series);
  const at = (index: number): number => logprobs[index] ?? Number.NaN;
  return [...logprobs.keys()]
    .filter((index) => at(index) < 0)
    .sort((a, b) => at(a) - at(b) || a - b)
    .slice(0, most);
}
