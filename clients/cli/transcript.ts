import type { RolloutRecord } from '../../lib/record/plain.ts';
import type { Rollout } from '../../lib/shapes/reads.ts';
import { branchesOf, linkOf, related } from './branches.ts';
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
  const { all = [], orphans = [] } = branchesOf(records) ?? {};
  const lost = new Set(orphans);
  const show = (record: RolloutRecord, mark = ''): string => entry(record, mark, lost.has(record));
  return [heading, ...(all.length > 1 ? branches(records, all, show) : records.map((one) => show(one)))].join('\n\n');
}

/** Each message once, with a number by which a later conversation can name it. Then what is no message. */
function* branches(
  records: readonly RolloutRecord[],
  conversations: readonly RolloutRecord[][],
  show: (record: RolloutRecord, mark?: string) => string,
): Generator<string> {
  const marks = new Map<RolloutRecord | undefined, string>();
  for (const [nth, messages] of conversations.entries()) {
    const shared = marks.get(messages.findLast((record) => marks.has(record)));
    yield `== conversation ${nth + 1} of ${conversations.length}${shared ? `, which goes on from ${shared}` : ''} ==`;
    for (const record of messages.filter((one) => !marks.has(one))) {
      marks.set(record, `#${marks.size + 1}`);
      yield show(record, marks.get(record));
    }
  }
  const others = records.filter((record) => !marks.has(record));
  if (others.length > 0) yield* ['== of the whole rollout ==', ...others.map((record) => show(record))];
}

function entry(record: RolloutRecord, mark: string, isOrphan: boolean): string {
  const { role, reward, score, grader_id, stop_reason, num_output_tokens, payload_size, content_type } = record;
  const notes = facts({ reward, score, grader: grader_id, stop: stop_reason });
  notes.push(...metricFacts(Object.entries(record.metrics ?? {})));
  notes.push(...facts({ 'in training': record.include_in_training, because: record.exclude_reason || undefined }));
  if (num_output_tokens !== undefined) notes.push(counted(num_output_tokens, 'token'));
  if (related(record, 'follows') !== undefined) notes.push('the context broke here');
  if (isOrphan) notes.push(`its parent ${cell(linkOf(record), 512)} is missing, or in a circle`);
  const lines = Object.entries(TEXTS).flatMap(([field, label]) => {
    const text = record[field as keyof typeof TEXTS];
    return text ? [label ? `(${label}) ${text}` : text] : [];
  });
  lines.push(...toolCalls(record));
  if (payload_size !== undefined)
    lines.push(
      `(${tensors(record) ?? content_type}, ${counted(Number(payload_size), 'byte')}, in record ${record.id})`,
    );
  const body = lines.map((line) => visible(line).replace(/^/gm, '  '));
  return [`[${cell(role)}]  ${[mark, ...notes].filter(Boolean).join('  ')}`.trimEnd(), ...body].join('\n');
}

function tensors({ tensor_shapes }: RolloutRecord): string | undefined {
  const described = Object.entries(Object(tensor_shapes)).map(([name, tensor]) => {
    const { dtype, shape } = Object(tensor);
    return `${name}: ${cell(dtype)} ${cell(shape)}`;
  });
  return described.join(', ') || undefined;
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
