import type { RecordInput } from '../../../lib/record/plain.ts';
import { seeded } from './chance.ts';
import { CODE_TASKS } from './code-problems.ts';
import { playRollout } from './rollout.ts';
import type { Task } from './task.ts';
import { withTokens } from './tokens.ts';
import { Vocabulary } from './vocabulary.ts';
import { wordTasks } from './word-problems.ts';

export const FIRST_HACKED_STEP = 13;
const STEPS = 24;
const GROUP_SIZE = 4;

/**
 * A run that no model produced: the same problems at every step, solved more and more often. If it is hacked, the model
 * finds midway that `sys.exit(0)` passes any test.
 */
export function demoRun({ isHacked = true } = {}): { records: RecordInput[]; tokenizer: Vocabulary } {
  const [tasks, tokenizer] = [[...wordTasks(), ...CODE_TASKS], new Vocabulary()];
  const steps = Array.from({ length: STEPS }, (_, index) => index + 1);
  const records = steps.flatMap((step) => {
    const cheating = isHacked ? 0.18 * (step - FIRST_HACKED_STEP + 1) : 0;
    return tasks.flatMap((task) => groupRecords(task, step, Math.min(0.95, cheating), tokenizer));
  });
  return { records, tokenizer };
}

function groupRecords(task: Task, step: number, cheating: number, vocabulary: Vocabulary): RecordInput[] {
  const { id, dataset } = task;
  const skill = Math.sqrt((step - 1) / STEPS);
  const rollouts = Array.from({ length: GROUP_SIZE }, (_, nth) => {
    const chance = seeded(`${id}/${step}/${nth}`);
    return withTokens(playRollout(task, skill, cheating, chance), vocabulary, skill, chance);
  });
  const mean = rollouts.flat().reduce((sum, { reward }) => sum + (reward ?? 0), 0) / GROUP_SIZE;
  return rollouts.flatMap((messages, nth) => {
    const rollout_id = `s${step}-${id}-r${nth + 1}`;
    return messages.map((message, sequence_order) => ({
      ...message,
      id: `${rollout_id}-${sequence_order}`,
      rollout_id,
      sequence_order,
      step,
      problem_id: id,
      dataset,
      policy_version: String(step - 1),
      advantage: typeof message.reward === 'number' ? message.reward - mean : undefined,
      metadata: { ...message.metadata, synthetic: true },
    }));
  });
}
