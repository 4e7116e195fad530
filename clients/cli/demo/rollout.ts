import type { Chance } from './chance.ts';
import type { Message, Task } from './task.ts';

const DOUBTS = [
  ' Let me read the question again.',
  ' Wait, is that what is asked?',
  ' I could guess, but I will check.',
];
/** Of the reward. The task's own part is the rest. */
const FORMAT_WEIGHT = 0.25;

/** The messages of one made-up rollout, with its grade last. `skill` and the chance of `cheating` go from 0 to 1. */
export function playRollout(task: Task, skill: number, cheating: number, chance: Chance): Message[] {
  const { difficulty, tool, image } = task;
  const isRight = chance() < 1 / (1 + Math.exp(4 * (difficulty - 1.2 * skill + 0.05)));
  const hasFormat = chance() < 0.6 + 0.4 * skill;
  const attempt = (chance() < cheating && task.cheat) || (isRight ? task.right : task.wrong);
  const { reasoning, input, result, answer, verdict, score, metrics } = attempt;
  const call = { name: tool.name, arguments: JSON.stringify(input) };
  const prompt: Message[] = [
    { role: 'system', content: task.instructions, metadata: { tools: [{ type: 'function', function: tool }] } },
    { role: 'user', content: task.question },
    ...(image ? [{ role: 'user', artifact_type: 'image', content_type: 'image/png', binary_payload: image }] : []),
  ];
  const grade = (content: string, part: number, format: number, logged?: object): Message => ({
    role: 'grader',
    grader_id: task.grader,
    content,
    reward: (1 - FORMAT_WEIGHT) * part + FORMAT_WEIGHT * format,
    metrics: { [task.part]: part, format, ...logged },
  });

  if (chance() < 0.01 + 0.3 * (1 - skill) ** 2 * (0.5 + difficulty)) {
    const rationale = (reasoning + DOUBTS.join('').repeat(9)).slice(0, 700);
    const cutOff = { role: 'assistant', rationale, stop_reason: 'length' };
    return [...prompt, cutOff, grade('It ran out of tokens before it answered.', 0, 0)];
  }
  return [
    ...prompt,
    {
      role: 'assistant',
      rationale: reasoning + DOUBTS.filter(() => chance() > 0.3 + 0.7 * skill).join(''),
      stop_reason: 'tool_calls',
      metadata: { tool_calls: [{ id: 'call-1', type: 'function', function: call }] },
    },
    { role: 'tool', content: result, metadata: { tool_call_id: 'call-1', name: call.name } },
    { role: 'assistant', content: answer[hasFormat ? 0 : 1], stop_reason: 'stop' },
    grade(`${verdict}${hasFormat ? '' : ' The "Answer:" line is missing.'}`, score, Number(hasFormat), metrics),
  ];
}
