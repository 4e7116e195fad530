import { invalid } from '../../../../lib/base/errors.ts';
import type { Annotation } from '../../../../lib/record/annotation.ts';
import { labelIn, numberIn } from '../../../../lib/shapes/typed-grade.ts';

/** What the form says. A field that is left empty changes nothing. */
export function annotationIn(form: FormData): Annotation {
  const text = (name: string): string | undefined => String(form.get(name) ?? '').trim() || undefined;
  const [reward, training] = [text('reward'), text('training')];
  const labels = text('labels')?.match(/[^,\s][^,]*/g) ?? undefined;
  const fields = {
    reward: reward === undefined ? undefined : numberIn(reward, 'Reward'),
    metrics: labels && Object.fromEntries(labels.map(labelIn)),
    include_in_training: training === undefined ? undefined : training === 'include',
    exclude_reason: training === 'exclude' ? text('reason') : undefined,
    content: text('note'),
  };
  if (Object.values(fields).every((value) => value === undefined))
    throw invalid('There is nothing to save. Give a reward, a label, an exclusion or a note.');
  return { ...fields, grader_id: text('grader') };
}
