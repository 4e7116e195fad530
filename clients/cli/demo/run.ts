import type { RecordInput } from '../../../lib/record/plain.ts';
import { AGENT_PROBLEM, playEpisode } from './agent.ts';
import { type Chance, seeded } from './chance.ts';
import { CODE_TASKS } from './code-problems.ts';
import { labelOf } from './labels.ts';
import { playRollout } from './rollout.ts';
import type { Message, Task } from './task.ts';
import { withTokens } from './tokens.ts';
import { Vocabulary } from './vocabulary.ts';
import { wordTasks } from './word-problems.ts';

export const FIRST_HACKED_STEP = 13;
export const RESUMED_STEP = 8;
const [STEPS, ABANDONED_STEPS] = [24, 4];
const GROUP_SIZE = 4;
/** Of each group. A scan's sample is even across steps. */
const LABELLED = 2;

export interface DemoRun {
  readonly records: RecordInput[];
  /** Those of a first attempt at `RESUMED_STEP` and the steps after it, in which training broke down. */
  readonly abandoned: RecordInput[];
  readonly tokenizer: Vocabulary;
}

/** The model at one step. `skill` and the chance of `cheating` go from 0 to 1. */
interface Policy {
  readonly step: number;
  readonly skill: number;
  readonly cheating: number;
  /** Starts the ids of its rollouts. */
  readonly name: string;
}

interface Problem extends Pick<Task, 'id' | 'dataset'> {
  readonly play: (policy: Policy, chance: Chance, rolloutId: string) => Message[];
}

const skillAt = (step: number): number => Math.sqrt((step - 1) / STEPS);

/**
 * A run that no model produced: the same problems at every step, solved more and more often. If it is hacked, it was
 * resumed once, and the model finds midway that `sys.exit(0)` passes any test.
 */
export function demoRun({ isHacked = true } = {}): DemoRun {
  const tokenizer = new Vocabulary();
  const problems = problemsWith(tokenizer);
  const groupsOf = (policy: Policy): RecordInput[][][] => problems.map((problem) => playGroup(problem, policy));
  const groups = Array.from({ length: STEPS }, (_, nth) => nth + 1).flatMap((step) => {
    const cheating = isHacked ? Math.min(0.95, 0.18 * (step - FIRST_HACKED_STEP + 1)) : 0;
    return groupsOf({ step, skill: skillAt(step), cheating, name: `s${step}` });
  });
  const abandoned = Array.from({ length: isHacked ? ABANDONED_STEPS : 0 }, (_, nth) => {
    const [step, skill] = [RESUMED_STEP + nth, skillAt(RESUMED_STEP) * (1 - (nth + 1) / ABANDONED_STEPS)];
    return groupsOf({ step, skill, cheating: 0, name: `abandoned-s${step}` });
  });
  const labels = groups.flatMap((group) => group.slice(0, LABELLED).map(labelOf));
  return { records: [...groups.flat(2), ...labels], abandoned: abandoned.flat(3), tokenizer };
}

function problemsWith(vocabulary: Vocabulary): Problem[] {
  const ofTask = (task: Task): Problem => ({
    ...task,
    play: ({ skill, cheating }, chance) =>
      withTokens(playRollout(task, skill, cheating, chance), vocabulary, skill, chance),
  });
  const play: Problem['play'] = ({ skill }, chance, rolloutId) => {
    const { conversations, grade } = playEpisode(skill, chance);
    const opens = { relationships: [{ relation: 'opens', target_id: rolloutId }] };
    const messages = conversations.flatMap((own, nth) =>
      withTokens(own, vocabulary, skill, chance).map((one, at) => (nth > 0 && at === 0 ? { ...one, ...opens } : one)),
    );
    return [...messages, grade];
  };
  return [...[...wordTasks(), ...CODE_TASKS].map(ofTask), { ...AGENT_PROBLEM, play }];
}

/** The records of each of its rollouts. */
function playGroup({ id, dataset, play }: Problem, policy: Policy): RecordInput[][] {
  const { step, name } = policy;
  const idOf = (nth: number): string => `${name}-${id}-r${nth + 1}`;
  const rollouts = Array.from({ length: GROUP_SIZE }, (_, nth) =>
    play(policy, seeded(`${id}/${step}/${nth}`), idOf(nth)),
  );
  const mean = rollouts.flat().reduce((sum, { reward }) => sum + (reward ?? 0), 0) / GROUP_SIZE;
  return rollouts.map((messages, nth) =>
    messages.map((message, sequence_order) => ({
      ...message,
      id: `${idOf(nth)}-${sequence_order}`,
      rollout_id: idOf(nth),
      sequence_order,
      step,
      problem_id: id,
      dataset,
      policy_version: String(step - 1),
      advantage: typeof message.reward === 'number' ? message.reward - mean : undefined,
      metadata: { ...message.metadata, synthetic: true },
    })),
  );
}
