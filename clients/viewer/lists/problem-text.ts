// A problem's id is often a hash, so it is shown by what its rollouts were asked.

import { groupBy } from '../../../lib/base/lists.ts';
import type { GroupKey, Rollout, Where } from '../../../lib/shapes/reads.ts';
import type { RolloutRecord, StoreReader } from '../store-reader.ts';
import { withoutCodes } from '../transcript/terminal-text.ts';
import { useRead } from '../use-read.ts';

const MOST_CHARS = 300;
/** A prompt lies within this many of a problem's first records. */
const FIRST_RECORDS = 16;
/** With these, `openingOf` needs no text. */
export const OUTLINE_COLUMNS = ['role', 'artifact_type'];

export type Problem = Partial<Pick<GroupKey, 'problem_id' | 'dataset'>>;
type Outlined = Pick<RolloutRecord, 'id' | 'role' | 'artifact_type'>;

export interface Opening {
  readonly text: string;
  /** If not, the rollout has no prompt, and the text is its first message. */
  readonly isPrompt: boolean;
}

/** For each of these rollouts' records, how it opens. Text is read of one record each, and a reply's only if asked. */
export async function readOpenings(
  reader: StoreReader,
  rollouts: readonly (readonly Outlined[])[],
  { withReplies = false } = {},
): Promise<Opening[]> {
  const openings = rollouts.map(openingOf);
  const ids = openings.map((opening) => opening?.id ?? '');
  const hasContent = withReplies || openings.some((opening) => opening?.role === 'user');
  const columns = ['role', 'problem_text', 'model_input_string', ...(hasContent ? ['content'] : [])];
  const texts = await reader.records(ids.filter(Boolean), columns);
  return ids.map((id) => {
    const { role, problem_text, content, model_input_string } = texts.get(id) ?? {};
    const prompt = problem_text || (role === 'user' && content) || model_input_string;
    return { text: withoutCodes(prompt || content || '').slice(0, MOST_CHARS), isPrompt: Boolean(prompt) };
  });
}

function openingOf(records: readonly Outlined[]): Outlined | undefined {
  const turns = records.filter(({ role }) => role !== 'grader');
  return turns.find(({ role, artifact_type }) => role === 'user' && !artifact_type) ?? turns[0];
}

const nameOf = ({ problem_id, dataset }: Problem): string => JSON.stringify([problem_id, dataset]);

/** Undefined for a problem that has no prompt. */
type TextOf = (problem: Problem) => string | undefined;

const distinct = <One extends Problem>(problems: readonly One[]): One[] =>
  [...groupBy(problems, nameOf).values()].map(([first]) => first as One);

const promptIn = (opening?: Opening): string | undefined => (opening?.isPrompt ? opening.text : undefined);

const textsOf =
  (problems: readonly Problem[], openings: readonly Opening[]): TextOf =>
  (problem) =>
    promptIn(openings[problems.findIndex((one) => nameOf(one) === nameOf(problem))]);

/** Of these rollouts' problems, from one rollout of each. */
export async function readPrompts(reader: StoreReader, rollouts: readonly Rollout[]): Promise<TextOf> {
  const samples = distinct(rollouts);
  const ids = samples.map(({ rollout_id }) => rollout_id);
  const query = { filters: { rollout_id: { in: ids } }, columns: ['rollout_id', ...OUTLINE_COLUMNS] };
  const byRollout = groupBy((await reader.list(query)).records, ({ rollout_id }) => rollout_id);
  const outlines = ids.map((id) => byRollout.get(id) ?? []);
  return textsOf(samples, await readOpenings(reader, outlines));
}

/** What a rollout was asked. Others with its problem's id may have been asked something else. */
export function usePrompt(rolloutId: string | undefined): string | undefined {
  const [opening] = useOpenings(rolloutId === undefined ? [] : [{ rollout_id: { eq: rolloutId } }]);
  return promptIn(opening);
}

/** For problems of which no rollout is at hand. Until their texts are read, or if that fails, their ids serve. */
export function useProblemTexts(problems: readonly Problem[]): TextOf {
  const wanted = distinct(problems.filter(({ problem_id }) => problem_id));
  const whereOf = ({ problem_id = '', dataset }: Problem): Where => ({
    problem_id: { eq: problem_id },
    dataset: dataset == null ? dataset : { eq: dataset },
  });
  return textsOf(wanted, useOpenings(wanted.map(whereOf)));
}

/** For each of these, from the first records of the rollouts that it picks. */
function useOpenings(wheres: readonly Where[]): Opening[] {
  const outlineOf = async (reader: StoreReader, where: Where): Promise<RolloutRecord[]> =>
    (await reader.list({ where, columns: OUTLINE_COLUMNS, limit: FIRST_RECORDS })).records;
  const { value = [] } = useRead(
    async (reader) => readOpenings(reader, await Promise.all(wheres.map((where) => outlineOf(reader, where)))),
    ['openings', wheres],
    // A prompt does not change as the run goes on.
    { mayReadAll: true },
  );
  return value;
}
