import type { Chance } from './chance.ts';
import type { Message } from './task.ts';
import { END_OF_TURN, TURN, type Vocabulary } from './vocabulary.ts';

/** Gives the model's turns their tokens, with made-up logprobs. Most are near certain, and the rest grow surer with skill. */
export function withTokens(messages: Message[], vocabulary: Vocabulary, skill: number, chance: Chance): Message[] {
  const turns = messages.map((message) => [opening(message), wording(message)].map((text) => vocabulary.encode(text)));
  return messages.map((message, index) => {
    if (message.role !== 'assistant') return message;
    const [template = [], sampled = []] = turns[index] ?? [];
    const output_tokens = [...template, ...sampled];
    const loss_mask = output_tokens.map((_, at) => at >= template.length);
    const output_logprobs = loss_mask.map((isOn) => (isOn ? -0.01 - (5 - 3 * skill) * chance() ** 8 : 0));
    return {
      ...message,
      input_tokens: turns.slice(0, index).flat(2),
      output_tokens,
      output_logprobs,
      ref_logprobs: output_logprobs.map((logprob) => logprob * (1 + skill * chance())),
      loss_mask,
    };
  });
}

/** The chat template's part of a turn, which no loss is taken on. */
const opening = ({ role }: Message): string => `${TURN}${role}\n`;

function wording({ rationale, content, artifact_type, metadata, stop_reason }: Message): string {
  const { tool_calls = [] } = (metadata ?? {}) as { tool_calls?: { function: Record<string, string> }[] };
  const calls = tool_calls.map(({ function: call }) => `${call.name}(${call.arguments})`);
  const text = [rationale, content, artifact_type && `[${artifact_type}]`, ...calls].filter(Boolean).join('\n');
  return stop_reason === 'length' ? text : text + END_OF_TURN;
}
