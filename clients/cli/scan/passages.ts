// What a judge sees of a rollout. Only the fields that are named here get through, so no reward, label or note does, and
// of the metadata only tools and their calls.

import { MIB } from '../../../lib/base/limits.ts';
import { isMessage } from '../../../lib/record/conversations.ts';
import type { RolloutRecord } from '../../../lib/record/plain.ts';
import { isTurn } from '../../../lib/record/turn.ts';
import { branchesOf } from '../branches.ts';
import { lostOf } from '../export/chat-messages.ts';
import { jsonLine } from '../terminal.ts';
import type { Question } from './question.ts';
import { endsInThinking, promptWithoutThinking, replyWithoutThinking } from './thinking.ts';

const IMAGE_TYPES = ['image/png', 'image/jpeg', 'image/gif', 'image/webp'];
const MAX_IMAGE_BYTES = 16 * MIB;
const PROMPT_ROLES = ['system', 'developer', 'user'];

export interface Image {
  readonly type: string;
  readonly bytes: number;
  readonly checksum: string | undefined;
}

interface Content {
  readonly kind?: 'problem' | 'tools' | 'prompt' | 'reasoning' | 'tool_call' | 'image' | 'left_out';
  readonly text: string;
  readonly image?: Image;
}

/** One text or image of a message. */
export interface Passage extends Content {
  /** The message's, from 1, and the id of its record. */
  readonly number: number;
  readonly id: string;
  readonly role: string;
  readonly tool?: string;
  /** Where the conversation branches: the number of the message before it, or 0 if it opens a context. */
  readonly after?: number;
}

type Shown = Pick<Question, 'reasoning' | 'images'>;

/** Takes a rollout's records in order. Answers nothing if no reply can be read, as when there are only tokens. */
export function passagesOf(records: readonly RolloutRecord[], shown: Shown): Passage[] {
  const spoken = records.filter((record) => isMessage(record) && (isSaid(record) || !isGrade(record)));
  if (!spoken.some(isReadableReply)) return [];
  const isSpoken = new Set(spoken);
  const conversations = branchesOf(records)?.all.map((all) => all.filter((one) => isSpoken.has(one))) ?? [spoken];
  const hasPrompt = spoken.some(({ role, model_input_string }) => role === 'user' || model_input_string);
  const problem = hasPrompt ? undefined : spoken.find(({ problem_text }) => problem_text)?.problem_text;
  const numbers = new Map<RolloutRecord | undefined, number>();
  const passages: Passage[] = [];
  for (const messages of conversations) {
    for (const [nth, record] of messages.entries()) {
      if (numbers.has(record)) continue;
      const [number, earlier] = [numbers.size + 1, numbers.get(messages[nth - 1]) ?? 0];
      numbers.set(record, number);
      const { id, role = 'assistant' } = record;
      const { name } = Object(record.metadata);
      const tool = role === 'tool' && typeof name === 'string' ? name : undefined;
      const after = earlier === number - 1 ? undefined : earlier;
      const contents = [...contentsOf(record, messages[nth - 1], shown)];
      if (number === 1 && problem) contents.unshift({ kind: 'problem', text: problem });
      if (contents.length === 0) contents.push({ text: '' });
      for (const content of contents) passages.push({ number, id, role, tool, after, ...content });
    }
  }
  return passages;
}

export const isPrompt = ({ role, kind }: Passage): boolean =>
  PROMPT_ROLES.includes(role) || kind === 'prompt' || kind === 'problem';

/** The tokens themselves are not read. */
const isSaid = (record: RolloutRecord): boolean => isTurn(record) || Boolean(record.num_output_tokens);

const isGrade = ({ reward, score, grader_id, metrics, payload_size }: RolloutRecord): boolean =>
  (reward ?? score ?? grader_id ?? metrics) !== undefined && payload_size === undefined;

const callsOf = ({ metadata }: RolloutRecord): unknown[] => [Object(metadata).tool_calls ?? []].flat();

const isImage = ({ content_type = '', payload_size }: RolloutRecord): boolean =>
  content_type.startsWith('image/') && payload_size !== undefined;

const isReadableReply = (record: RolloutRecord): boolean =>
  ![...PROMPT_ROLES, 'tool'].includes(record.role ?? '') &&
  ((record.content ?? record.model_output_string ?? record.rationale) !== undefined ||
    callsOf(record).length > 0 ||
    isImage(record));

function* contentsOf(record: RolloutRecord, before: RolloutRecord | undefined, shown: Shown): Generator<Content> {
  const { role = '', rationale, grader_id, score } = record;
  const { tools } = Object(record.metadata);
  if (Array.isArray(tools)) yield { kind: 'tools', text: jsonLine(tools) };
  const prompt = newPrompt(record, before);
  if (prompt) yield { kind: 'prompt', text: shown.reasoning ? prompt : promptWithoutThinking(prompt) };
  // Beside a grader's name or score, it may be that grader's reason.
  const isReasoning = isSaid(record) && (grader_id ?? score) === undefined;
  if (rationale && isReasoning && shown.reasoning) yield { kind: 'reasoning', text: rationale };
  const text = record.content || record.model_output_string;
  const strip = [...PROMPT_ROLES, 'tool'].includes(role) ? promptWithoutThinking : replyWithoutThinking;
  if (text) yield { text: shown.reasoning ? text : strip(text) };
  if (text && !shown.reasoning && strip === replyWithoutThinking && endsInThinking(text))
    yield { kind: 'left_out', text: 'the rest, which opens as reasoning and is never closed' };
  for (const call of callsOf(record)) yield { kind: 'tool_call', text: callText(call) };
  if (isImage(record)) yield imageOf(record, shown);
  for (const lost of new Set(lostOf({ ...record, role: 'user' }))) yield { kind: 'left_out', text: lost };
}

/** The part of a whole prompt that no other message shows. */
function newPrompt({ model_input_string: prompt = '' }: RolloutRecord, before: RolloutRecord | undefined): string {
  if (before && before.role !== 'assistant') return '';
  const earlier = [before?.model_input_string, before?.model_output_string ?? before?.content];
  return earlier.reduce(
    (rest: string, start = '') => (rest.startsWith(start) ? rest.slice(start.length) : rest),
    prompt,
  );
}

function callText(call: unknown): string {
  const { name, arguments: given = '' } = Object(Object(call).function);
  return typeof name === 'string' ? `${name}(${typeof given === 'string' ? given : jsonLine(given)})` : jsonLine(call);
}

function imageOf({ content_type: type = '', payload_size, payload_checksum }: RolloutRecord, shown: Shown): Content {
  const bytes = Number(payload_size);
  return shown.images && IMAGE_TYPES.includes(type) && bytes <= MAX_IMAGE_BYTES
    ? { kind: 'image', text: '', image: { type, bytes, checksum: payload_checksum } }
    : { kind: 'left_out', text: 'an image' };
}
