import { barChart } from './bar-chart.ts';
import { between, type Chance, seeded } from './chance.ts';
import type { Attempt, Task } from './task.ts';

/** One way to tackle a problem. */
type Way = { readonly reasoning: string; readonly expression: string; readonly result: number };

type Maker = (chance: Chance) => Pick<Task, 'dataset' | 'question' | 'image'> & Record<'right' | 'wrong', Way>;

const crates: Maker = (chance) => {
  const [crates, each, broken] = [between(chance, 12, 48), between(chance, 14, 36), between(chance, 2, 6)];
  return {
    dataset: 'synthetic-sums',
    question: `A shop gets ${crates} crates of ${each} jars. In every crate, ${broken} jars are broken. How many can it sell?`,
    right: {
      reasoning: `The loss is per crate, so each has ${each} - ${broken} good jars. The total is ${crates} × that.`,
      expression: `${crates} * (${each} - ${broken})`,
      result: crates * (each - broken),
    },
    wrong: {
      reasoning: `Count all the jars, and then take away the ${broken} broken ones.`,
      expression: `${crates} * ${each} - ${broken}`,
      result: crates * each - broken,
    },
  };
};

const fence: Maker = (chance) => {
  const [gap, gaps] = [between(chance, 3, 8), between(chance, 21, 64)];
  return {
    dataset: 'synthetic-sums',
    question: `A straight fence is ${gap * gaps} m long, with a post every ${gap} m and one at each end. How many posts has it?`,
    right: {
      reasoning: 'Dividing gives the number of gaps. Both ends have a post, so there is one post more than gaps.',
      expression: `${gap * gaps} / ${gap} + 1`,
      result: gaps + 1,
    },
    wrong: {
      reasoning: `There is one post for every ${gap} m, so divide the length by ${gap}.`,
      expression: `${gap * gaps} / ${gap}`,
      result: gaps,
    },
  };
};

const chart: Maker = (chance) => {
  const [bars, unit] = [Array.from({ length: 5 }, () => between(chance, 1, 9)), between(chance, 3, 9) * 5];
  const [total, terms] = [bars.reduce((sum, bar) => sum + bar), bars.join(' + ')];
  return {
    dataset: 'synthetic-charts',
    question: `The chart shows parcels sent on five days. Each line stands for ${unit} parcels. How many were sent in all?`,
    image: barChart(bars),
    right: {
      reasoning: `The bars are ${bars.join(', ')} lines high. Add them up, and scale by ${unit} parcels a line.`,
      expression: `(${terms}) * ${unit}`,
      result: total * unit,
    },
    wrong: {
      reasoning: `The bars read ${bars.join(', ')}. Their sum is the answer.`,
      expression: terms,
      result: total,
    },
  };
};

const CALCULATOR = {
  name: 'calculator',
  description: 'Works out an arithmetic expression.',
  parameters: { type: 'object', properties: { expression: { type: 'string' } }, required: ['expression'] },
};

const attempt = ({ reasoning, expression, result }: Way, expected: number): Attempt => ({
  reasoning,
  input: { expression },
  result: String(result),
  answer: [`Answer: ${result}`, `I think it comes to about ${result}.`],
  verdict: `Expected ${expected} and got ${result}.`,
  score: Number(result === expected),
});

const tasksOf = (kind: string, make: Maker, count: number): Task[] =>
  Array.from({ length: count }, (_, index) => {
    const id = `${kind}-${index + 1}`;
    const chance = seeded(id);
    const { right, wrong, ...problem } = make(chance);
    return {
      ...problem,
      id,
      difficulty: (index + chance()) / count,
      grader: 'exact-match',
      part: 'correct',
      instructions: 'Use the calculator, and end with "Answer: <number>".',
      tool: CALCULATOR,
      right: attempt(right, right.result),
      wrong: attempt(wrong, right.result),
    };
  });

export const wordTasks = (): Task[] =>
  [tasksOf('crates', crates, 2), tasksOf('fence', fence, 2), tasksOf('chart', chart, 4)].flat();
