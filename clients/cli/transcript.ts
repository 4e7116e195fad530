import type { RolloutRecord } from '../../lib/record/plain.ts';
import type { Rollout } from '../../lib/shapes/reads.ts';
import { cell, counted, jsonLine, visible } from './terminal.ts';

const TEXTS = {
  problem_text: 'problem',
  model_input_string: 'model input',
  rationale: 'reasoning',
  content: '',
  model_output_string: 'model output',
} as const;

/** A rollout for a person to read. Tokens are counted, not printed. */
export function transcript(rollout: Rollout, records: readonly RolloutRecord[]): string {
  const { rollout_id, problem_id, group_id, dataset, step, policy_version, reward, metrics = {} } = rollout;
  const heading = [
    ...facts({ rollout: rollout_id, problem: problem_id, group: group_id, dataset, step, policy: policy_version }),
    ...facts({ reward }),
    ...metricFacts(Object.entries(metrics)),
    ...(rollout.include_in_training === false ? facts({ excluded: rollout.exclude_reason || 'yes' }) : []),
    ...(rollout.done === false ? ['under way'] : []),
  ].join('  ');
  return [heading, ...records.map(entry)].join('\n\n');
}

function entry(record: RolloutRecord): string {
  const { role, reward, score, grader_id, stop_reason, num_output_tokens, payload_size, content_type } = record;
  const notes = facts({ reward, score, grader: grader_id, stop: stop_reason });
  notes.push(...metricFacts(Object.entries(record.metrics ?? {})));
  notes.push(...facts({ 'in training': record.include_in_training, because: record.exclude_reason || undefined }));
  if (num_output_tokens !== undefined) notes.push(counted(num_output_tokens, 'token'));
  const lines = Object.entries(TEXTS).flatMap(([field, label]) => {
    const text = record[field as keyof typeof TEXTS];
    return text ? [label ? `(${label}) ${text}` : text] : [];
  });
  lines.push(...toolCalls(record));
  if (payload_size !== undefined)
    lines.push(`(${content_type}, ${counted(Number(payload_size), 'byte')}, in record ${record.id})`);
  const body = lines.map((line) => visible(line).replace(/^/gm, '  '));
  return [`[${cell(role)}]  ${notes.join('  ')}`.trimEnd(), ...body].join('\n');
}

function toolCalls({ metadata }: RolloutRecord): string[] {
  const calls: unknown = Object(metadata).tool_calls;
  return (Array.isArray(calls) ? calls : []).map((call) => {
    const { name, arguments: given } = Object(Object(call).function);
    return typeof name === 'string'
      ? `-> ${name}(${typeof given === 'string' ? given : jsonLine(given)})`
      : `-> ${jsonLine(call)}`;
  });
}

function facts(values: Record<string, unknown>): string[] {
  return Object.entries(values).flatMap(([name, value]) =>
    value === undefined ? [] : [`${name}: ${cell(value, 512)}`],
  );
}

const metricFacts = (metrics: readonly [string, number | null][]): string[] =>
  metrics.map(([name, value]) => `metrics.${cell(name, 128)}: ${value === null ? 'unset' : cell(value)}`);
