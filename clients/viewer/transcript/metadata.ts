// Metadata is any JSON, so nothing about its shape is taken on trust.

import { json } from '../format.ts';
import { parseJson } from '../request.ts';
import type { RolloutRecord } from '../store-reader.ts';

type Members = Readonly<Record<string, unknown>>;

const isObject = (value: unknown): value is Members =>
  typeof value === 'object' && value !== null && !Array.isArray(value);
export const membersOf = (value: unknown): Members => (isObject(value) ? value : {});

export const metadataOf = ({ metadata }: RolloutRecord): Members => membersOf(metadata);

export const asText = (value: unknown): string => (typeof value === 'string' ? value : (json(value) ?? ''));

export interface ToolCall {
  readonly id: string;
  readonly name: string;
  /** By name, so that code in an argument keeps its lines. Arguments that are no JSON object have the name ''. */
  readonly args: Argument[];
}

export type Argument = [name: string, value: string, isString: boolean];

export function toolCallsOf(record: RolloutRecord): ToolCall[] {
  const { tool_calls } = metadataOf(record);
  return (Array.isArray(tool_calls) ? tool_calls : []).map((call) => {
    const { name = 'tool call', arguments: given = call } = membersOf(membersOf(call).function ?? call);
    const parsed = parsedIfJson(given);
    const args: Argument[] = isObject(parsed)
      ? Object.entries(parsed).flatMap(([key, value]) => argumentsIn(key, value))
      : Array.isArray(parsed)
        ? argumentsIn('', parsed)
        : [['', asText(given), false]];
    return {
      id: asText(membersOf(call).id),
      name: asText(name),
      args,
    };
  });
}

/** A list or an object is shown as JSON, unless that would escape text in it. Then each member gets a line, as `edits[0].old`. */
function argumentsIn(name: string, value: unknown): Argument[] {
  if (typeof value === 'string') return [[name, value, true]];
  const compact = JSON.stringify(value) ?? '';
  if (!compact.includes('\\')) return [[name, compact.length <= 60 ? compact : asText(value), false]];
  return Object.entries(value as object).flatMap(([key, member]) =>
    argumentsIn(Array.isArray(value) ? `${name}[${key}]` : `${name}.${key}`, member),
  );
}

function parsedIfJson(value: unknown): unknown {
  try {
    return typeof value === 'string' ? parseJson(value) : value;
  } catch {
    return value;
  }
}
