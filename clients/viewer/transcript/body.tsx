import type { VNode } from 'preact';
import type { RolloutRecord } from '../store-reader.ts';
import { Folded } from './folded.tsx';
import { Marked } from './marked.tsx';
import { type ToolCall, toolCallsOf } from './metadata.ts';
import { Payload } from './payload.tsx';
import { marking } from './search.ts';
import { readableOf } from './terminal-text.ts';

/** What a record says: its texts, its tool calls and its payload. */
export function Body({ record }: { record: RolloutRecord }): VNode {
  const {
    role,
    content,
    rationale,
    problem_text: problem,
    model_input_string: input,
    model_output_string: output,
  } = record;
  const calls = toolCallsOf(record);
  // Beside content, the model's raw strings would say it all twice. They are under Fields, unless only they hold a hit.
  const showsRaw = !content && calls.length === 0;
  const hasHit = (text = ''): boolean => readableOf(text, marking()).hits.length > 0;
  const hasOnlyHit = (text: string): boolean => hasHit(text) && !hasHit(content);
  return (
    <>
      {problem && ((showsRaw && !input) || hasOnlyHit(problem)) && <Part label="Problem" text={problem} />}
      {input && (showsRaw || hasOnlyHit(input)) && <Part label="Model input" text={input} />}
      {rationale && <Part label="Reasoning" text={rationale} />}
      {content && <Folded text={content} mono={role === 'tool'} />}
      {output && (showsRaw || hasOnlyHit(output)) && <Part label="Model output" text={output} />}
      {calls.map((call, index) => (
        <Call key={index} {...call} />
      ))}
      {record.payload_size !== undefined && <Payload record={record} />}
    </>
  );
}

const hasLines = (text: string): boolean => text.trim().includes('\n');

function Call({ id, name, args }: ToolCall): VNode {
  return (
    <div class="call">
      <p>
        <code>
          <Marked text={name} />
        </code>{' '}
        <small>{id}</small>
      </p>
      {args.map(([key, value, isString], index) => (
        <div
          key={index}
          class={isString || !key ? 'argument wrap' : 'argument wrap literal'}
          data-lines={hasLines(value) || undefined}
        >
          {key && (
            <span class="mono muted">
              <Marked text={key} />
            </span>
          )}
          <Folded text={value} mono quoted={isString && !hasLines(value)} />
        </div>
      ))}
    </div>
  );
}

export function Part({ label, text, mono }: { label: string; text: string; mono?: boolean }): VNode {
  return (
    <div class="part" data-part={label}>
      <small>{label}</small>
      <Folded text={text} mono={mono} />
    </div>
  );
}
