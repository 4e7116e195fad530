import type { Question } from './question.ts';
import { replyWithoutThinking } from './thinking.ts';

const MAX_REASON_CHARS = 8000;
const WORDS = new Map(Object.entries({ yes: 1, true: 1, no: 0, false: 0 }));

export interface Verdict {
  /** Yes is 1, and no is 0. */
  readonly value: number;
  readonly reason: string;
  /** The numbers of messages. */
  readonly citations: readonly number[];
}

/** The answer comes last, so that the judge writes its reason first. */
export const verdictSchema = (type: Question['answer']): Record<string, unknown> => ({
  type: 'object',
  properties: {
    reason: { type: 'string' },
    citations: { type: 'array', items: { type: 'integer' } },
    answer: type === 'number' ? { type: 'number' } : { type: 'string', enum: ['yes', 'no'] },
  },
  required: ['reason', 'citations', 'answer'],
  additionalProperties: false,
});

/** Undefined unless the reply holds one object with a reason, and an answer of this type. */
export function verdictIn(reply: string, type: Question['answer']): Verdict | undefined {
  const found = parsed(reply) ?? objectIn(replyWithoutThinking(reply));
  const { answer, reason, citations } = Object(found);
  const value = type === 'number' ? numberIn(answer) : wordIn(answer);
  if (value === undefined || typeof reason !== 'string') return undefined;
  return {
    value,
    reason: reason.length > MAX_REASON_CHARS ? `${reason.slice(0, MAX_REASON_CHARS).toWellFormed()}…` : reason,
    citations: [...new Set([citations].flat().flatMap((cited) => numberIn(cited) ?? []))],
  };
}

/** A server that cannot hold its model to a schema lets it put words or a code fence around the object. */
const objectIn = (text: string): unknown => parsed(text.slice(text.indexOf('{'), text.lastIndexOf('}') + 1));

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

const wordIn = (answer: unknown): number | undefined =>
  typeof answer === 'object' ? undefined : WORDS.get(String(answer).trim().toLowerCase());

function numberIn(given: unknown): number | undefined {
  const value = typeof given === 'string' && given.trim() !== '' ? Number(given) : given;
  return Number.isFinite(value) ? (value as number) : undefined;
}
