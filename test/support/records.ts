import { reviveRecord } from '../../clients/typescript/incoming.ts';
import { decodeJson } from '../../clients/typescript/transport.ts';
import type { Row } from '../../lib/record/fields.ts';
import { recordJson } from '../../lib/record/json/output.ts';
import type { RecordInput, RolloutRecord } from '../../lib/record/plain.ts';

/** What a client makes of a row that is sent to it as JSON. */
export const asRead = (row: Row): RolloutRecord => reviveRecord(decodeJson(Buffer.from(recordJson(row))));

/** A small record. The same arguments give the same record, so sending it again is a retry. */
export function record(id: string, fields: Partial<RecordInput> = {}): RecordInput {
  return { id, rollout_id: `rollout-of-${id}`, content: `content of ${id}`, ...fields };
}

/** Records with the ids `<prefix>-0`, `<prefix>-1` and so on. */
export function records(prefix: string, count: number, fields: Partial<RecordInput> = {}): RecordInput[] {
  return range(count).map((index) => record(`${prefix}-${index}`, fields));
}

/** A model's turn, with tokens and logprobs. Five digits survive float32, so it reads back equal. */
export function tokenRecord(id: string, tokens: number): RecordInput {
  return record(id, {
    input_tokens: range(tokens).map((at) => (at * 7919) % 151_936),
    output_tokens: range(tokens).map((at) => (at * 104_729) % 151_936),
    output_logprobs: range(tokens).map((at) => -(1 + ((at * 31) % 99_999)) / 10_000),
    loss_mask: range(tokens).map((at) => at % 2),
    reward: 0.1 + 0.2,
    policy_version: 'checkpoint-12',
    metadata: { sampler: { temperature: 0.7 }, tags: ['数学', '🙂'] },
  });
}

export const range = (count: number): number[] => Array.from({ length: count }, (_, index) => index);

export const idsOf = (batch: readonly Pick<RecordInput, 'id'>[]): string[] => batch.map(({ id }) => String(id));

export const toNdjson = (batch: readonly unknown[]): string => batch.map((one) => `${JSON.stringify(one)}\n`).join('');
