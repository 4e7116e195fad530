import { messageOf } from '../../../lib/base/errors.ts';
import { runsOf } from '../selection.ts';
import type { Loading } from '../use-load.ts';
import { useRead } from '../use-read.ts';
import { isSaved, type Question, readCurve, type StepRow } from './read-curve.ts';

export interface Run {
  readonly name: string;
  readonly rows: readonly StepRow[];
  /** Why a run that is compared with could not be read. */
  readonly failure?: string;
}

/** The curve of the place's store, and then of each run that it is compared with. Only the first can fail the read. */
export function useRuns(question: Question): Loading<Run[]> {
  const names = runsOf();
  return useRead<Run[]>(
    async (reader, report) => {
      const runs: Run[] = names.map((name) => ({ name, rows: [] }));
      const shares = names.map(() => 0);
      const readOne = async (name: string, nth: number): Promise<void> => {
        try {
          const rows = await readCurve(reader.of(name), question, (share, soFar) => {
            [shares[nth], runs[nth]] = [share, { name, rows: soFar }];
            report(Math.min(...shares), [...runs]);
          });
          runs[nth] = { name, rows };
        } catch (error) {
          if (nth === 0 || reader.isStopped) throw error;
          runs[nth] = { name, rows: [], failure: messageOf(error) };
        }
        shares[nth] = 1;
      };
      await Promise.all(names.map(readOne));
      return runs;
    },
    ['runs', names, question],
    { mayReadAll: !question.problem && !isSaved(question) },
  );
}

export const wereRead = (runs: readonly Run[]): Run[] => runs.filter(({ failure }) => failure === undefined);

export const hasSteps = ({ rows }: Pick<Run, 'rows'>): boolean => rows.some(({ key }) => key !== null);
