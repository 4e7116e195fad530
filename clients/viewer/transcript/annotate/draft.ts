// An annotation that is being written. The tab keeps it until it is saved or cancelled, so it outlasts its form, which
// gives way whenever the service asks for a token.

import { invalid } from '../../../../lib/base/errors.ts';
import type { Annotation } from '../../../../lib/record/annotation.ts';
import { labelsIn, numberIn } from '../../../../lib/shapes/typed-grade.ts';

export type Field = 'labels' | 'reward' | 'training' | 'reason' | 'note' | 'grader';

export interface Draft extends Readonly<Partial<Record<Field, string>>> {
  /** The last try to save it, which may have landed. */
  readonly tried?: { readonly said: string; readonly uuid: string };
}

const GRADER_KEY = 'rollout-store-grader';

export const draftKey = (store: string, rolloutId: string): string => `draft/${store}/${rolloutId}`;

export const hasDraft = (key: string): boolean => sessionStorage.getItem(key) !== null;
export const dropDraft = (key: string): void => sessionStorage.removeItem(key);

/** A new one has the name that was last given. */
export const draftAt = (key: string): Draft =>
  JSON.parse(sessionStorage.getItem(key) ?? 'null') ?? { grader: sessionStorage.getItem(GRADER_KEY) ?? '' };

export function changeDraft(key: string, changes: Draft): Draft {
  const draft = { ...draftAt(key), ...changes };
  sessionStorage.setItem(key, JSON.stringify(draft));
  sessionStorage.setItem(GRADER_KEY, draft.grader ?? '');
  return draft;
}

/** A field that is left empty changes nothing. */
export function annotationIn(draft: Draft): Annotation {
  const text = (name: Field): string | undefined => draft[name]?.trim() || undefined;
  const [reward, labels, training] = [text('reward'), text('labels'), text('training')];
  const fields = {
    reward: reward === undefined ? undefined : numberIn(reward, 'Reward'),
    metrics: labels === undefined ? undefined : labelsIn(labels),
    include_in_training: training === undefined ? undefined : training === 'include',
    exclude_reason: training === 'exclude' ? text('reason') : undefined,
    content: text('note'),
  };
  if (Object.values(fields).every((value) => value === undefined))
    throw invalid('There is nothing to save. Give a reward, a label, an exclusion or a note.');
  return { ...fields, grader_id: text('grader') };
}
