import type { Format } from '../format.ts';
import {
  asText,
  dig,
  hasKeys,
  isObject,
  isSet,
  listOf,
  type Members,
  objectOf,
  objectsOf,
  requireMembers,
  type Value,
} from '../json.ts';
import { readConversation, readMessages, tokenCounts, toolDefinitions } from '../message.ts';

const GRADES = new Map(Object.entries({ C: 1, P: 0.5, I: 0, N: 0, yes: 1, true: 1, no: 0, false: 0 }));

/** The logs of Inspect, as `.json`, or as `.eval`, whose samples arrive here one at a time. */
export const inspect: Format = {
  keys: ['eval', 'samples'],
  matches: (row) => (isObject(row.eval) && 'samples' in row) || hasKeys(row, 'id', 'epoch', 'target', 'messages'),
  files: 'evaluation',
  split(row) {
    if ('epoch' in row) return [{ sample: row }];
    requireMembers(row, 'samples');
    return objectsOf(row.samples, 'samples').map((sample) => ({ eval: row.eval, sample }));
  },
  read(row, { note, perFile, rewardColumns, rewardWeights }) {
    // The events repeat the conversation at every call of the model.
    const { events, attachments, ...given } = objectOf(row.sample, 'sample');
    requireMembers(given, 'id');
    const resolve = (value: Value): Value => withAttachments(value, objectOf(attachments ?? {}, 'attachments'));
    const { messages, output, ...unmapped } = resolve(given) as Members;
    const { task, task_id, run_id, model, scorers } = objectOf(row.eval ?? {}, 'eval');

    const scores = objectOf(given.scores ?? (isSet(given.score) ? { score: given.score } : {}), 'scores');
    const metrics = Object.fromEntries(
      Object.entries(scores).flatMap(([name, score]) => metricsOf(name, dig(score, 'value'))),
    );
    const names = Object.keys(metrics).sort();
    const declared = listOf(scorers, 'eval.scorers').map((scorer) => asText(dig(scorer, 'name')) ?? '');
    const ofScorer = (scorer: string): string[] => names.filter((name) => `${name}.`.startsWith(`${scorer}.`));
    // One score for the whole log: a sample that lacks it must not be given another scorer's.
    const [first] = [...declared.flatMap(ofScorer), ...names];
    const main = first && perFile(`score ${asText(task_id ?? task)}`, () => first);
    if (names.length > 1 && !rewardColumns && !rewardWeights)
      note(`The reward is the score ${main}. To choose from ${names.join(', ')}, give --reward-columns.`);

    const usages = objectOf(given.model_usage ?? {}, 'model_usage');
    const call = objectsOf(events, 'events').find(({ event }) => event === 'model');
    const said = readMessages(messages, 'messages');
    const { choices, ...reply } = objectOf(output ?? {}, 'output');
    return {
      messages: said.length > 0 ? said : readConversation(unmapped.input, 'user', 'input'),
      problem_id: asText(given.id),
      // The epochs of one evaluation are a group. Another model's are not of it.
      group: [task_id ?? run_id ?? model, given.id].filter(isSet).map(asText).join('/'),
      dataset: asText(task),
      tools: toolDefinitions(resolve(call?.tools), 'tools'),
      // Other models in there are graders.
      usage: tokenCounts(
        usages[asText(model) ?? ''] ?? (Object.keys(usages).length === 1 ? Object.values(usages)[0] : undefined),
      ),
      outcome: {
        reward: metrics[main ?? ''] ?? (isSet(given.error) ? Number.NaN : undefined),
        stop_reason: isSet(given.error) ? 'error' : dig(listOf(choices, 'output.choices')[0], 'stop_reason'),
      },
      metrics,
      unmapped: { ...unmapped, output: reply, model },
      identity: [task_id ?? run_id, given.id, given.epoch, messages, scores],
    };
  },
};

/** A value that is no grade is NaN, and so is counted among the rollouts without a reward. */
function metricsOf(name: string, value: Value): [string, number][] {
  if (isObject(value)) return Object.entries(value).flatMap(([key, part]) => metricsOf(`${name}.${key}`, part));
  if (typeof value !== 'string') return [[name, isSet(value) && !Array.isArray(value) ? Number(value) : Number.NaN]];
  return [[name, GRADES.get(value) ?? GRADES.get(value.toLowerCase()) ?? Number(value.trim() || Number.NaN)]];
}

/** Long texts and images are kept once, and named as `attachment://<hash>`. */
function withAttachments(value: Value, attachments: Members): Value {
  if (typeof value === 'string')
    return value.startsWith('attachment://') ? (attachments[value.slice(13)] ?? value) : value;
  if (Array.isArray(value)) return value.map((item) => withAttachments(item, attachments));
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, withAttachments(member, attachments)]));
}
