import type { RecordInput } from '../../../lib/record/plain.ts';
import { seeded } from './chance.ts';
import { CODE_PROBLEMS, codeTask } from './code-problems.ts';
import { playRollout } from './rollout.ts';
import type { Task } from './task.ts';
import { withTokens } from './tokens.ts';
import { Vocabulary } from './vocabulary.ts';
import { WORD_PROBLEMS, wordTask } from './word-problems.ts';

export const FIRST_HACKED_STEP = 13;
const STEPS = 24;
const GROUP_SIZE = 4;

export interface DemoRun {
  readonly records: RecordInput[];
  readonly tokenizer: Vocabulary;
}

interface Problem {
  readonly id: string;
  readonly task: Task;
  readonly difficulty: number;
}

/**
 * A run that no model produced: the same problems at every step, solved more and more often. If it is hacked, the model
 * finds midway that `sys.exit(0)` passes any test.
 */
export function demoRun({ isHacked = true } = {}): DemoRun {
  const [problems, tokenizer] = [demoProblems(), new Vocabulary()];
  const steps = Array.from({ length: STEPS }, (_, index) => index + 1);
  const records = steps.flatMap((step) => {
    const cheating = isHacked ? 0.18 * (step - FIRST_HACKED_STEP + 1) : 0;
    return problems.flatMap((problem) => groupRecords(problem, step, Math.min(0.95, cheating), tokenizer));
  });
  return { records, tokenizer };
}

function demoProblems(): Problem[] {
  const words = Object.entries(WORD_PROBLEMS).flatMap(([kind, make]) => {
    const count = kind === 'chart' ? 4 : 2;
    return Array.from({ length: count }, (_, index) => {
      const id = `${kind}-${index + 1}`;
      const chance = seeded(id);
      return { id, task: wordTask(make(chance)), difficulty: (index + chance()) / count };
    });
  });
  // These stay hard, so that cheating pays.
  const code = CODE_PROBLEMS.map((problem, index) => ({
    id: `code-${index + 1}`,
    task: codeTask(problem),
    difficulty: 0.7 + 0.2 * index,
  }));
  return [...words, ...code];
}

function groupRecords(problem: Problem, step: number, cheating: number, vocabulary: Vocabulary): RecordInput[] {
  const { id, task, difficulty } = problem;
  const skill = Math.sqrt((step - 1) / STEPS);
  const rollouts = Array.from({ length: GROUP_SIZE }, (_, nth) => {
    const chance = seeded(`${id}/${step}/${nth}`);
    return withTokens(playRollout(task, { skill, difficulty, cheating }, chance), vocabulary, skill, chance);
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
      dataset: task.dataset,
      policy_version: String(step - 1),
      advantage: typeof message.reward === 'number' ? message.reward - mean : undefined,
      metadata: { ...message.metadata, synthetic: true },
    }));
  });
}
