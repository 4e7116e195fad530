import { runsOf } from '../selection.ts';
import type { Loading } from '../use-load.ts';
import { useRead } from '../use-read.ts';
import { isSaved, type Question, readCurve, type StepRow } from './read-curve.ts';

export interface Run {
  readonly name: string;
  readonly rows: readonly StepRow[];
}

/** The curve of the place's store, and then of each run that it is compared with. */
export function useRuns(question: Question): Loading<Run[]> {
  const names = runsOf();
  return useRead<Run[]>(
    async (reader, report) => {
      const runs = names.map((name) => ({ name, rows: [] as StepRow[], share: 0 }));
      const readOne = async (run: (typeof runs)[number]): Promise<void> => {
        run.rows = await readCurve(reader.of(run.name), question, (share, rows) => {
          Object.assign(run, { share, rows });
          report(Math.min(...runs.map((one) => one.share)), snapshotOf(runs));
        });
        run.share = 1;
      };
      await Promise.all(runs.map(readOne));
      return snapshotOf(runs);
    },
    ['runs', names, question],
    { mayReadAll: !question.problem && !isSaved(question) },
  );
}

const snapshotOf = (runs: readonly Run[]): Run[] => runs.map(({ name, rows }) => ({ name, rows }));
