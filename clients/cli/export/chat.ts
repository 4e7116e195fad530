import { quote } from '../../../lib/base/errors.ts';
import type { RolloutRecord } from '../../../lib/record/plain.ts';
import { isTurn } from '../../../lib/record/turn.ts';
import { MESSAGE_COLUMNS } from '../../../lib/shapes/message.ts';
import type { StoreClient } from '../../typescript/store-client.ts';
import { Progress } from '../progress.ts';
import { jsonLine } from '../terminal.ts';
import { writeLines } from './jsonl.ts';
import { rolloutRuns, type Source } from './source.ts';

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
export const write = (source: Source, path: string): Promise<void> => writeLines(chatLines(source), path);

async function* chatLines(source: Source): AsyncGenerator<string> {
  const { store, where, version: as_of } = source;
  const leftOut: LeftOut = new Map();
  const unfit = UNFIT.filter(([column]) => where?.[column] === undefined);
  const columns = UNFIT.map(([column]) => column);
  // It is conversations that count as written.
  for await (const run of rolloutRuns({ ...source, advance() {} }, ROLLOUTS_AT_ONCE, columns)) {
    const rollouts = new Map<string | undefined, RolloutRecord[]>();
    for (const rollout of run) {
      const [, kind] = unfit.find(([column]) => rollout[column] === false) ?? [];
      if (kind) leaveOut(leftOut, kind);
      else rollouts.set(rollout.rollout_id, []);
    }
    if (rollouts.size === 0) continue;
    const filters = { rollout_id: { in: [...rollouts.keys()] as string[] } };
    for await (const record of store.records({ filters, columns: MESSAGE_COLUMNS, as_of }))
      rollouts.get(record.rollout_id)?.push(record);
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
      source.advance(run.at(-1)?.position ?? 0, 1);
    }
  }
  if (leftOut.size === 0) return;
  const kinds = [...leftOut].map(([what, count]) => `${what} (${count.toLocaleString('en-US')})`);
  new Progress().warn(`Left out: ${kinds.join(', ')}. --format jsonl keeps everything.`);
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
