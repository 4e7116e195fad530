import { basename, dirname, join } from 'node:path';
import { type Format, type Rollout, type RowContext, Unfinished } from '../format.ts';
import { asText, dig, isSet, type Members, numberOf, objectOf } from '../json.ts';
import { tokenCounts } from '../message.ts';
import { readBeside, textBeside } from '../neighbours.ts';
import { atif } from './atif.ts';

const isResult = (row: Members): boolean => 'task_name' in row && ('verifier_result' in row || 'trial_name' in row);

/**
 * A trial of Harbor's is a folder, with `result.json`, `agent/trajectory.json` in ATIF, and `verifier/reward.txt`.
 * Either of the first two gives the whole trial, under the same id.
 */
export const harbor: Format = {
  keys: ['task_name', 'trial_name', 'verifier_result'],
  matches: isResult,
  files: 'evaluation',
  read(row, context) {
    const { path, isLive } = context;
    const folder = path && (isResult(row) ? dirname(path) : dirname(dirname(path)));
    const beside = (name: string): Members | undefined => (folder ? readBeside(join(folder, name)) : undefined);
    const result = isResult(row) ? row : beside('result.json');
    if (isLive && (!result || result.finished_at === null)) throw new Unfinished('result.json');
    const trajectory = isResult(row) ? beside('agent/trajectory.json') : row;
    if (!trajectory && isLive && !isSet(result?.finished_at)) throw new Unfinished('agent/trajectory.json');
    if (!trajectory)
      context.note('Some trials have no agent/trajectory.json. They count, with a reward and no transcript.');
    const trajectoryPath = isResult(row) ? folder && join(folder, 'agent/trajectory.json') : path;
    const run = trajectory && (atif.read(trajectory, { ...context, path: trajectoryPath }) as Rollout);

    const verdict = dig(result, 'verifier_result', 'rewards') ?? (folder && verdictIn(folder)) ?? {};
    const parts = Object.entries(objectOf(verdict, 'verifier_result.rewards')).filter(([, value]) => isSet(value));
    const metrics = Object.fromEntries(
      parts.map(([name, value]) => [name, numberOf(value, `rewards.${name}`) as number]),
    );
    const [only, second] = Object.values(metrics);
    const failure = asText(dig(result, 'exception_info', 'exception_type'));
    const reward = metrics.reward ?? (second === undefined ? (only ?? (failure ? Number.NaN : undefined)) : undefined);
    if (reward === undefined && second !== undefined)
      context.note(
        `A trial has several rewards. Choose with --reward-columns, from ${Object.keys(metrics).join(', ')}.`,
      );

    // A trial's folder is <task>__<random letters>.
    const trial = asText(result?.trial_name) ?? basename(folder ?? '');
    const task = asText(result?.task_name) ?? trial.replace(/__[^_]+$/, '');
    const agent = [dig(result, 'agent_info', 'name'), dig(result, 'agent_info', 'model_info', 'name')].filter(isSet);
    const [input_tokens, output_tokens] = ['n_input_tokens', 'n_output_tokens'].map((key) =>
      dig(result, 'agent_result', key),
    );
    return {
      messages: run?.messages ?? [],
      mayBeBare: !run,
      tools: run?.tools,
      problem_id: task,
      group: [...agent, task].map(asText).join('/'),
      dataset: asText(result?.source),
      usage: tokenCounts({ input_tokens, output_tokens }),
      outcome: { reward, stop_reason: failure },
      metrics,
      unmapped: { ...run?.unmapped, result },
      identity: [trial, run?.identity ?? trajectory],
    };
  },
};

function verdictIn(folder: string): Members | undefined {
  const text = textBeside(join(folder, 'verifier/reward.txt'))?.trim();
  return text ? { reward: numberOf(text, 'verifier/reward.txt') } : readBeside(join(folder, 'verifier/reward.json'));
}

/** Whether an ATIF file lies where a trial keeps its transcript. */
export function isOfTrial({ path, isLive }: Pick<RowContext, 'path' | 'isLive'>): boolean {
  if (!path || basename(dirname(path)) !== 'agent' || !/^trajectory(\.cont-\d+)?\.json$/.test(basename(path)))
    return false;
  const signs = ['result.json', 'verifier/reward.txt', 'verifier/reward.json'];
  return isLive || signs.some((name) => textBeside(join(path, '../..', name)) !== undefined);
}
