import type { RecordInput } from './plain.ts';
import { ANNOTATION } from './rollout-fields.ts';

/** What to say of a rollout afterwards: a `reward`, `metrics`, `include_in_training`, a note in `content`, and so on. */
export type Annotation = Omit<RecordInput, 'id' | 'rollout_id' | 'role' | 'sequence_order'>;

export const annotationRecord = (rollout_id: string, fields: Annotation, unique: string): RecordInput => ({
  ...fields,
  // Text cannot be unset, and a rollout that is back in training should not keep the reason it was out.
  exclude_reason: fields.exclude_reason ?? (fields.include_in_training ? '' : undefined),
  id: `annotation-${unique}`,
  rollout_id,
  ...ANNOTATION,
});
