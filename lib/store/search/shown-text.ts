// What the keys `text` and `notes` search: all that a transcript shows of a record, as it is shown and not as escaped JSON.

import type { Column, Row } from '../../record/fields.ts';
import { findMember } from '../../record/json/member.ts';
import { outlineOf } from '../../record/json/outline.ts';
import { type Json, parseJson, readJson, stringifyJson } from '../../record/json/values.ts';
import { mayHaveCodes, stripCodes } from '../../record/terminal-codes.ts';

const TEXTS = [
  'problem_text',
  'model_input_string',
  'rationale',
  'content',
  'model_output_string',
  'exclude_reason',
] as const;

/** Tool calls or arguments with more values than this are searched as the JSON that they are. */
const MAX_VALUES = 200_000;

export const SHOWN_COLUMNS: readonly Column[] = [...TEXTS, 'metadata'];

/**
 * Each piece is searched by itself, so that no match runs from the end of one into the next. One with a terminal's codes
 * comes twice: as it is stored, so that the codes can be found, and as it reads without them.
 */
export function* shownTexts(row: Row): Generator<string> {
  for (const text of piecesOf(row)) {
    yield text;
    if (mayHaveCodes(text)) yield stripCodes(text);
  }
}

function* piecesOf(row: Row): Generator<string> {
  for (const name of TEXTS) if (row[name] !== undefined) yield row[name];
  const member = row.metadata?.includes('"tool_calls"') ? findMember(row.metadata, 'tool_calls') : undefined;
  if (member?.nextType() !== 'array') return;
  const { end, values } = outlineOf(member.bytes, member.at);
  if (values > MAX_VALUES) return yield member.bytes.toString('utf8', member.at, end);
  for (const call of readJson(member) as Json[]) {
    const { name = null, arguments: given = call } = membersOf(membersOf(call).function ?? call);
    yield* textsIn(name);
    yield* textsIn(typeof given === 'string' ? parsedIfObject(given) : given);
  }
}

const isObject = (value: Json | undefined): value is Record<string, Json> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);
const membersOf = (value: Json | undefined): Record<string, Json> => (isObject(value) ? value : {});

/** A model may write arguments that are no JSON, and then they are shown as they are. */
function parsedIfObject(text: string): Json {
  const bytes = Buffer.from(text);
  if (outlineOf(bytes, 0, MAX_VALUES).values > MAX_VALUES) return text;
  try {
    const parsed = parseJson(bytes);
    return typeof parsed === 'object' ? parsed : text;
  } catch {
    return text;
  }
}

function* textsIn(value: Json): Generator<string> {
  if (Array.isArray(value)) for (const item of value) yield* textsIn(item);
  else if (isObject(value)) for (const entry of Object.entries(value)) yield* textsIn(entry);
  else if (value !== null) yield typeof value === 'string' ? value : stringifyJson(value);
}
