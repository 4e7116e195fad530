import { dirname, join } from 'node:path';
import { type Format, type RowContext, Unfinished } from '../format.ts';
import { isSet, leftOver, type Members, objectOf, objectsOf, requireMembers } from '../json.ts';
import { type Message, readContent, toolCall, toolDefinitions } from '../message.ts';
import { readBeside, referrers } from '../neighbours.ts';

/** The Agent Trajectory Interchange Format. Its `session_id` is not unique, so it is no id here. */
export const atif: Format = {
  keys: ['schema_version', 'agent', 'steps'],
  matches(row) {
    if (!Array.isArray(row.steps)) return false;
    return (
      String(row.schema_version).startsWith('ATIF') ||
      ('agent' in row && row.steps.some((step) => 'source' in Object(step)))
    );
  },
  read(row, context) {
    const files = wholeRun(row, context);
    const [first = row, ...later] = files;
    requireMembers(first, 'steps');
    const { steps: _, agent, ...unmapped } = first;
    const { tool_definitions, ...described } = objectOf(agent ?? {}, 'agent');
    const continuations = later.map(({ steps: _, ...rest }) => rest);
    return {
      messages: files.flatMap((file, nth) => readSteps(file, nth > 0)),
      tools: toolDefinitions(tool_definitions, 'agent.tool_definitions'),
      unmapped: { ...unmapped, agent: leftOver(described), ...(later.length > 0 && { continuations }) },
      identity: later.length > 0 ? files : undefined,
    };
  },
};

/** A run goes on in the file that `continued_trajectory_ref` names. Whichever of its files is read gives all of it. */
function wholeRun(row: Members, { path, isLive, perPass, note }: RowContext): Members[] {
  const files = [row];
  const visited = new Set([path]);
  const visit = (other: string | undefined): Members | undefined => {
    if (other === undefined || visited.has(other)) return undefined;
    visited.add(other);
    return readBeside(other);
  };
  const folder = dirname(path ?? '');
  const earlier = path ? perPass(`referrers ${folder}`, () => referrers(folder)) : new Map<string, string>();
  for (let at = earlier.get(path ?? ''), file = visit(at); file; at = earlier.get(at ?? ''), file = visit(at))
    files.unshift(file);
  if (isLive && Object(Object(files[0]?.agent).extra).continuation_index > 0)
    throw new Unfinished('the file that it continues');

  for (let ref = row.continued_trajectory_ref; typeof ref === 'string' && ref !== ''; ) {
    const file = visit(path && join(folder, ref));
    if (!file && isLive) throw new Unfinished(ref);
    if (file) files.push(file);
    else note(`A run goes on in ${ref}, which is not beside it. Only its earlier steps are imported.`);
    ref = file?.continued_trajectory_ref;
  }
  return files;
}

/** Copied steps were counted where they first happened. In a continuation they are kept only as the next step's context. */
function readSteps(file: Members, isContinuation: boolean): Message[] {
  const copied: Members[] = [];
  return objectsOf(file.steps, 'steps').flatMap((step, index) => {
    if (step.is_copied_context === true && isContinuation) {
      copied.push(step);
      return [];
    }
    const messages = readStep(
      copied.length > 0 ? { ...step, copied_context: copied.splice(0) } : step,
      `steps[${index}]`,
    );
    const { fields } = messages[0] as Message;
    if (step.is_copied_context === true) Object.assign(fields, { num_input_tokens: 0, num_output_tokens: 0 });
    return messages;
  });
}

/** The step's message, and then one for each result that it observed. */
function readStep(step: Members, name: string): Message[] {
  const { source, message, timestamp, reasoning_content, tool_calls, observation, metrics, ...rest } = step;
  if (typeof source !== 'string') throw new Error(`${name}.source: expected "system", "user" or "agent"`);
  const { prompt_token_ids, completion_token_ids, logprobs, ...counts } = objectOf(metrics ?? {}, `${name}.metrics`);
  const { results, ...observed } = objectOf(observation ?? {}, `${name}.observation`);
  const all = objectsOf(results, `${name}.observation.results`);
  // Such as a pointer to a subagent's trajectory, which no model saw.
  const silent = all.filter((result) => !isSet(result.content) && !isSet(result.source_call_id));

  const own = readContent(source === 'agent' ? 'assistant' : source, message, {
    ...rest,
    metrics: leftOver(counts),
    observation: leftOver({ ...observed, results: silent.length > 0 ? silent : undefined }),
  });
  Object.assign(own.fields, {
    created_at: timestamp,
    rationale: reasoning_content,
    input_tokens: prompt_token_ids,
    output_tokens: completion_token_ids,
    output_logprobs: logprobs,
    // The store counts the ids where there are any.
    num_input_tokens: isSet(prompt_token_ids) ? undefined : counts.prompt_tokens,
    num_output_tokens: isSet(completion_token_ids) ? undefined : counts.completion_tokens,
  });
  for (const { tool_call_id, function_name, ...call } of objectsOf(tool_calls, `${name}.tool_calls`))
    own.calls.push(toolCall({ ...call, id: tool_call_id, name: function_name }));

  const answers = all
    .filter((result) => !silent.includes(result))
    .map(({ content, source_call_id, ...result }) => {
      const answer = readContent('tool', content, { ...result, tool_call_id: source_call_id });
      answer.fields.created_at = timestamp;
      return answer;
    });
  return [own, ...answers];
}
