import { quote } from '../../../lib/base/errors.ts';
import type { RolloutRecord } from '../../../lib/record/plain.ts';
import { isTurn } from '../../../lib/record/turn.ts';
import type { StoreClient } from '../../typescript/store-client.ts';
import { Progress } from '../progress.ts';
import { jsonLine } from '../terminal.ts';
import type { Source } from './source.ts';

const COLUMNS = [
  'rollout_id',
  'sequence_order',
  'role',
  'content',
  'content_type',
  'rationale',
  'model_input_string',
  'model_output_string',
  'payload_size',
  'num_input_tokens',
  'num_output_tokens',
  'include_in_training',
  'problem_text',
  'reward',
  'score',
  'grader_id',
  'metadata',
];
const CHAT_ROLES = ['system', 'developer', 'user', 'assistant', 'tool', 'function'];
/** A rollout that has one of these columns false is not for training, unless `where` tests that column itself. */
const UNFIT = [
  ['include_in_training', 'excluded rollouts'],
  ['done', 'rollouts that are under way'],
] as const;
const ROLLOUTS_AT_ONCE = 100;
/** Of these parts, import keeps in metadata only what stood beside the text, such as a signature. */
const MERE_REMARKS = /(^|_)text$|^(thinking|reasoning)$/;

type Part = { type: 'text'; text: string } | { type: 'image_url'; image_url: { url: string } };

interface Message {
  readonly role: string;
  content: string | Part[] | null;
  readonly [extra: string]: unknown;
}

/** How many things of each kind were not written. */
type LeftOut = Map<string, number>;

const leaveOut = (leftOut: LeftOut, what: string): unknown => leftOut.set(what, (leftOut.get(what) ?? 0) + 1);

/** One conversation a line, in OpenAI's fine-tuning form. */
export async function* chatLines(source: Source): AsyncGenerator<string> {
  const { store, version: as_of } = source;
  const leftOut: LeftOut = new Map();
  for await (const { ids, position } of rolloutBatches(source, leftOut)) {
    const rollouts = new Map(ids.map((id): [string, RolloutRecord[]] => [id, []]));
    for await (const record of store.records({ filters: { rollout_id: { in: ids } }, columns: COLUMNS, as_of })) {
      rollouts.get(record.rollout_id as string)?.push(record);
    }
    for (const records of rollouts.values()) {
      // They come by position, and the sort is stable.
      records.sort((a, b) => (a.sequence_order ?? 0) - (b.sequence_order ?? 0));
      const messages = await toMessages(store, records, leftOut);
      if (messages.length === 0) {
        leaveOut(leftOut, 'rollouts with no message');
        continue;
      }
      const tools = records.map(({ metadata }) => Object(metadata).tools).find(Array.isArray);
      yield `${jsonLine({ messages, tools })}\n`;
      source.advance(position, 1);
    }
  }
  if (leftOut.size === 0) return;
  const kinds = [...leftOut].map(([what, count]) => `${what} (${count.toLocaleString('en-US')})`);
  new Progress().warn(`Left out: ${kinds.join(', ')}. --format jsonl keeps everything.`);
}

async function* rolloutBatches(
  { store, where, version }: Source,
  leftOut: LeftOut,
): AsyncGenerator<{ ids: string[]; position: number }> {
  const unfit = UNFIT.filter(([column]) => where?.[column] === undefined);
  let ids: string[] = [];
  for await (const rollout of store.rollouts({ where, columns: UNFIT.map(([column]) => column), as_of: version })) {
    const { rollout_id, position } = rollout;
    const [, kind] = unfit.find(([column]) => rollout[column] === false) ?? [];
    if (kind) {
      leaveOut(leftOut, kind);
      continue;
    }
    if (ids.push(rollout_id) < ROLLOUTS_AT_ONCE) continue;
    yield { ids, position };
    ids = [];
  }
  if (ids.length > 0) yield { ids, position: version };
}

async function toMessages(store: StoreClient, records: readonly RolloutRecord[], leftOut: LeftOut): Promise<Message[]> {
  const messages: Message[] = [];
  for (const record of records) {
    const { role = '', model_input_string, rationale } = record;
    const { tool_calls, tool_call_id, name, content_parts, item } = Object(record.metadata);
    const content = record.content ?? record.model_output_string ?? null;
    const isImage = record.payload_size !== undefined && record.content_type?.startsWith('image/');
    const saysAnything = content !== null || tool_calls || rationale;
    if (!CHAT_ROLES.includes(role)) {
      // A bare grade is no message.
      if (saysAnything || record.payload_size !== undefined || content_parts)
        leaveOut(leftOut, `messages with the role ${quote(role)}`);
      continue;
    }
    // A trainer that keeps only the prompt and the reply puts both in one record.
    if (messages.length === 0 && role === 'assistant' && model_input_string)
      messages.push({ role: 'user', content: model_input_string });
    const isResult = role === 'tool' || role === 'function';
    const hasTokens = record.num_output_tokens || record.num_input_tokens;
    // A grade's reasons are no message, and an empty result still answers its call.
    if ((saysAnything && (hasTokens || isTurn(record))) || (isResult && tool_call_id)) {
      // Beside a reward it is a verdict on the whole rollout, which a later record or `where` has overruled.
      const isMasked = record.include_in_training === false && record.reward === undefined;
      const weight = role === 'assistant' && isMasked ? 0 : undefined;
      messages.push({
        role,
        content: content ?? (saysAnything ? null : ''),
        reasoning_content: rationale,
        tool_calls,
        tool_call_id,
        name: isResult ? name : undefined,
        weight,
      });
    } else if (hasTokens) leaveOut(leftOut, 'messages that have only tokens');

    for (const part of [content_parts ?? [], item?.type ? item : []].flat()) {
      const type = String(part?.type ?? 'text');
      if (!MERE_REMARKS.test(type) || part?.[type] !== undefined) leaveOut(leftOut, `parts of the type ${quote(type)}`);
    }
    const image = isImage ? await store.blob(record.id) : undefined;
    if (image) addImage(messages, role, `data:${record.content_type};base64,${Buffer.from(image).toString('base64')}`);
    else if (record.payload_size !== undefined) leaveOut(leftOut, 'payloads that are no images');
  }
  return messages;
}

/** An image belongs to the message before it, if that has the same role. */
function addImage(messages: Message[], role: string, url: string): void {
  if (messages.at(-1)?.role !== role) messages.push({ role, content: null });
  const message = messages.at(-1) as Message;
  const { content } = message;
  const parts: Part[] = Array.isArray(content) ? content : content ? [{ type: 'text', text: content }] : [];
  message.content = [...parts, { type: 'image_url', image_url: { url } }];
}
