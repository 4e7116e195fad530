import type { Format } from '../format.ts';
import { asText, hasKeys, numberOf, requireMembers, unwrapped } from '../json.ts';
import { readExchange } from '../message.ts';
import { problemByText } from '../problem.ts';
import { measuresIn } from '../reward.ts';

/** SkyRL's evaluations, `global_step_<N>_evals/<data_source>.jsonl`. */
export const skyrl: Format = {
  keys: ['input_prompt', 'output_response', 'score'],
  matches: (row) => hasKeys(row, 'input_prompt', 'output_response') && ('score' in row || 'env_class' in row),
  files: 'evaluation',
  read(row) {
    requireMembers(row, 'input_prompt', 'output_response');
    const { input_prompt, output_response, score, stop_reason, data_source, ...unmapped } = row;
    const given = unwrapped(score);
    const perToken = Array.isArray(given) ? given.map((part, at) => numberOf(part, `score[${at}]`) ?? 0) : undefined;
    return {
      messages: readExchange(row, 'input_prompt', 'output_response'),
      ...problemByText(input_prompt, row),
      dataset: asText(data_source),
      usage: { num_output_tokens: perToken?.length },
      outcome: {
        reward: perToken?.reduce((sum, part) => sum + part, 0) ?? numberOf(score, 'score'),
        stop_reason: asText(stop_reason),
      },
      metrics: measuresIn(unmapped),
      unmapped: { ...unmapped, token_scores: perToken },
    };
  },
};
