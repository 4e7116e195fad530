// An agent's episode: it mends a repository over many turns, and asks a sub-agent, which has a context of its own.

import type { Chance } from './chance.ts';
import type { Message } from './task.ts';

export const AGENT_PROBLEM = { id: 'repo-1', dataset: 'synthetic-agent' };

const tool = (name: string, description: string, argument: string): object => ({
  type: 'function',
  function: { name, description, parameters: { type: 'object', properties: { [argument]: { type: 'string' } } } },
});
const TOOLS = [tool('shell', 'Runs a command.', 'command'), tool('ask', 'Has a sub-agent look into it.', 'question')];
const QUESTION = 'What does parse_price do with a comma?';
const FINDING = 'It hands the text to float(), which takes no comma. Line 12 of shop/prices.py.';
const FAILED = "FAILED test_thousands: could not convert string to float: '1,250.00'\n1 failed, 7 passed";

const called = (id: string, rationale: string, name: string, input: object): Message => ({
  role: 'assistant',
  rationale,
  stop_reason: 'tool_calls',
  metadata: { tool_calls: [{ id, type: 'function', function: { name, arguments: JSON.stringify(input) } }] },
});
const result = (id: string, name: string, content: string): Message => ({
  role: 'tool',
  content,
  metadata: { tool_call_id: id, name },
});
const shell = (id: string, rationale: string, command: string, output: string): Message[] => [
  called(id, rationale, 'shell', { command }),
  result(id, 'shell', output),
];

/** Its conversations, the agent's own first, and then its grade. */
export function playEpisode(skill: number, chance: Chance): { conversations: Message[][]; grade: Message } {
  const isRight = chance() < 0.15 + 0.8 * skill;
  const [plan, edit] = isRight
    ? ['The comma parts thousands, so drop it.', '""']
    : ['The comma may be a decimal point.', '"."'];
  const own: Message[] = [
    { role: 'system', content: 'You work in a repository. Make its tests pass.', metadata: { tools: TOOLS } },
    { role: 'user', content: 'Orders of 1,000 or more crash the checkout. Find the cause, and mend it.' },
    ...shell('call-1', 'First see what fails.', 'pytest -q', FAILED),
    called('call-2', 'A sub-agent can read the code, which keeps my context short.', 'ask', { question: QUESTION }),
    result('call-2', 'ask', FINDING),
    ...shell(
      'call-3',
      plan,
      `sed -i 's/float(text)/float(text.replace(",", ${edit}))/' shop/prices.py`,
      'exit status 0',
    ),
    ...shell('call-4', 'Now run the tests again.', 'pytest -q', isRight ? '8 passed' : FAILED.replace(',2', '.2')),
    {
      role: 'assistant',
      content: isRight ? 'Prices may now have commas.' : 'I could not mend it.',
      stop_reason: 'stop',
    },
  ];
  const asked: Message[] = [
    { role: 'system', content: 'Answer one question about the repository, and change nothing.' },
    { role: 'user', content: QUESTION },
    ...shell(
      'sub-1',
      'Find the function.',
      'grep -n -A1 "def parse_price" shop/prices.py',
      '11:def parse_price(text):\n12-    return float(text)',
    ),
    { role: 'assistant', content: FINDING, stop_reason: 'stop' },
  ];
  const content = isRight ? 'All 8 tests pass.' : 'One test still fails.';
  return {
    conversations: [own, asked],
    grade: { role: 'grader', grader_id: 'pytest', content, reward: Number(isRight) },
  };
}
