import type { FieldName } from '../../../lib/record/fields.ts';
import { asText, dig, isObject, isSet, leftOver, type Members, objectOf, objectsOf, type Value } from './json.ts';

// Messages as the APIs of OpenAI and Anthropic spell them, which every format here borrows from.

/** Unchecked: each record meets the server's checks before it is sent. */
export type Fields = { [Name in FieldName]?: Value };

export type ToolCall = Members & { function: Members };

export interface Message {
  readonly fields: Fields;
  readonly metadata: Members;
  readonly calls: ToolCall[];
  /** The fields of one more record each. */
  readonly images: Fields[];
  /** The message before it in its context, if that is not the one before it in the list. Null if it opens one. */
  after?: Message | null;
}

/**
 * `name` is the message's place in its row, for errors. One message of Anthropic's may hold the results of several
 * tools. Each of these becomes a message, before what else the user said.
 */
export function readMessage(message: Members, name: string): Message[] {
  const { role, content, tool_calls, function_call, ...metadata } = message;
  if (typeof role !== 'string') throw new Error(`${name}.role: expected text, such as "user"`);
  const isResult = (part: Value): part is Members => isObject(part) && part.type === 'tool_result';
  const parts = Array.isArray(content) ? content : [];
  const results = parts.filter(isResult).map(({ type: _, tool_use_id, content: given, ...rest }) => {
    return readContent('tool', given, { ...rest, tool_call_id: tool_use_id });
  });
  const said = results.length > 0 ? parts.filter((part) => !isResult(part)) : content;
  if (results[0] && results.length === parts.length) {
    Object.assign(results[0].metadata, metadata);
    return results;
  }

  const read = readContent(role === 'function' ? 'tool' : role, said, metadata);
  for (const key of ['reasoning_content', 'reasoning', 'thinking']) {
    if (typeof metadata[key] !== 'string' || read.fields.rationale !== undefined) continue;
    read.fields.rationale = metadata[key];
    delete read.metadata[key];
  }
  if (message.weight === 0) read.fields.include_in_training = false;
  if (role === 'assistant')
    Object.assign(read.fields, tokenCounts(message.usage ?? dig(message, 'extra', 'response', 'usage')));
  const calls = objectsOf(tool_calls, `${name}.tool_calls`);
  if (isSet(function_call)) calls.push(objectOf(function_call, `${name}.function_call`));
  read.calls.push(...calls.map(toolCall));
  return [...results, read];
}

export const readMessages = (value: Value, name: string): Message[] =>
  objectsOf(value, name).flatMap((message, index) => readMessage(message, `${name}[${index}]`));

/** A list of messages, or the plain text of one. */
export const readConversation = (value: Value, role: string, name: string): Message[] =>
  typeof value === 'string' ? [readContent(role, value)] : readMessages(value, name);

/** The messages of a row that has its prompt and its reply under these keys. */
export const readExchange = (row: Members, prompt: string, reply: string): Message[] => [
  ...readConversation(row[prompt], 'user', prompt),
  ...readConversation(row[reply], 'assistant', reply),
];

/** From a `usage` in either of OpenAI's spellings. */
export function tokenCounts(usage: Value): Fields {
  const count = (...keys: string[]): number | undefined => {
    const value = keys.map((key) => dig(usage, key)).find(isSet);
    return typeof value === 'number' ? Math.round(value) : undefined;
  };
  return {
    num_input_tokens: count('input_tokens', 'prompt_tokens'),
    num_output_tokens: count('output_tokens', 'completion_tokens'),
  };
}

/** Content is text or a list of parts. A part that no field has room for stays in `metadata.content_parts`. */
export function readContent(role: string, content: Value, metadata: Members = {}): Message {
  const message: Message = { fields: { role }, metadata: { ...metadata }, calls: [], images: [] };
  const isPart = (part: Value): boolean =>
    typeof part === 'string' || (isObject(part) && ('type' in part || 'text' in part));
  // A tool's result may be a list too, and is then data.
  const isData = role === 'tool' && Array.isArray(content) && !content.some(isTextOrImage);
  if (!Array.isArray(content) || !content.every(isPart) || isData) {
    message.fields.content = asText(content);
    return message;
  }
  const texts = { content: [] as string[], rationale: [] as string[] };
  const others: Value[] = [];
  for (const given of content) {
    const part = isObject(given) ? given : { text: given };
    if (part.type === 'tool_use' && isSet(part.name)) {
      const { type: _, input, ...call } = part;
      message.calls.push(toolCall({ ...call, arguments: input }));
      continue;
    }
    const key = part.type === 'thinking' || part.type === 'reasoning' ? part.type : 'text';
    const { [key]: text, ...rest } = part;
    const image = inlineImage(rest);
    if (typeof text === 'string') texts[key === 'text' ? 'content' : 'rationale'].push(text);
    if (image) message.images.push(image);
    else if (typeof text !== 'string') others.push(part);
    else if (Object.entries(rest).some(([key, value]) => key !== 'type' && holdsAnything(value))) others.push(rest);
  }
  for (const field of ['content', 'rationale'] as const) {
    if (texts[field].length > 0) message.fields[field] = texts[field].join('\n');
  }
  if (others.length > 0) message.metadata.content_parts = others;
  return message;
}

const isTextOrImage = (part: Value): boolean => isObject(part) && /(^|_)(text|image)(_|$)/.test(String(part.type));

const holdsAnything = (value: Value): boolean => (Array.isArray(value) ? value.length > 0 : isSet(value));

/** A data URL where OpenAI or ATIF has a URL or a path, or Anthropic's base64 source. */
function inlineImage(part: Members): Fields | undefined {
  const { type, image_url, image, source, ...outer } = part;
  const given = image_url ?? image ?? source;
  const holder: Members = isObject(given) ? given : { url: given };
  const { url, path, data, media_type, type: encoding, ...inner } = holder;
  const address = encoding === 'base64' ? `data:${media_type};base64,${data}` : (url ?? path);
  const prefix = typeof address === 'string' && /^data:(image\/[^;,]+)[^,]*;base64,/i.exec(address);
  if (!prefix) return undefined;
  return {
    artifact_type: 'image',
    content_type: prefix[1],
    binary_payload: address.slice(prefix[0].length),
    metadata: leftOver({ ...outer, ...inner }),
  };
}

/** From the Chat Completions shape, or a flat one, where the tool is `name` or, for Inspect, `function`. */
export function toolCall(call: Members): ToolCall {
  const { name, arguments: given, ...rest } = call;
  const called = isObject(rest.function) ? rest.function : { name: name ?? rest.function, arguments: given };
  return { type: 'function', ...rest, function: { ...called, arguments: asText(called.arguments) ?? '{}' } };
}

/** Tool definitions in the Chat Completions shape. Built-in tools have no such shape, and stay as they are. */
export function toolDefinitions(value: Value, name: string): Members[] {
  return objectsOf(value, name).map((tool) => {
    const { type = 'function', input_schema, ...definition } = tool;
    if ('function' in tool || (type !== 'function' && !isSet(input_schema))) return tool;
    return { type: 'function', function: { parameters: input_schema, ...definition } };
  });
}
