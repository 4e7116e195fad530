// The piece of a record that a search found.

import { stripCodes } from '../../../lib/record/terminal-codes.ts';
import { TEXT_FIELDS } from '../../../lib/shapes/message.ts';
import type { Filters } from '../../../lib/shapes/reads.ts';
import { operatorsOf } from '../../../lib/shapes/typed-filter.ts';
import type { RolloutRecord } from '../store-reader.ts';
import { matcherOf, type Search } from '../transcript/matcher.ts';
import { toolCallsOf } from '../transcript/metadata.ts';
import { withPictures } from '../transcript/terminal-text.ts';

const TEXTS = [...TEXT_FIELDS, 'exclude_reason'] as const;
export const EXCERPT_COLUMNS = [...TEXTS, 'metadata', 'artifact_type'];
const [CHARS_BEFORE, CHARS_AFTER] = [36, 200];

export interface Excerpt {
  readonly before: string;
  readonly found: string;
  readonly after: string;
}

/** The text that these tests look for, if they look for any. */
export function soughtBy(tests: Filters = {}): Search | undefined {
  for (const name of ['text', 'notes', ...TEXTS, 'metadata'] as const) {
    const { contains, matches }: { contains?: string; matches?: string } = operatorsOf(tests[name]);
    if (contains || matches) return { text: (contains || matches) as string, isRegex: !contains };
  }
  return undefined;
}

export function excerptOf(record: RolloutRecord, sought: Search | undefined): Excerpt {
  const calls = toolCallsOf(record).flatMap(({ name, args }) => [name, ...args.map(([, text]) => text)]);
  const shown = [...TEXTS.map((name) => record[name]), ...calls].filter((text): text is string => Boolean(text));
  const find = sought && matcherOf(sought);
  const readable = shown.map(stripCodes);
  // The API also searches the text as stored, so a hit may lie in a terminal's codes.
  for (const raw of [...readable, ...shown, JSON.stringify(record.metadata ?? {})]) {
    const [first] = find?.(raw) ?? [];
    if (!first) continue;
    const text = withPictures(raw);
    const { from: start, until: end } = first;
    const from = Math.max(0, start - CHARS_BEFORE);
    return {
      before: (from > 0 ? '…' : '') + text.slice(from, start),
      found: text.slice(start, Math.min(end, start + CHARS_AFTER)),
      after: end - start > CHARS_AFTER ? '…' : text.slice(end, end + CHARS_AFTER),
    };
  }
  return {
    before: withPictures((readable[0] ?? record.artifact_type ?? '').slice(0, CHARS_AFTER)),
    found: '',
    after: '',
  };
}
