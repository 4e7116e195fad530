import { TEXT_FIELDS } from '../../../lib/shapes/message.ts';
import type { RolloutRecord } from '../store-reader.ts';
import { metadataOf } from './metadata.ts';
import type { Shown } from './reads.ts';

const WORDING_FIELDS = ['role', ...TEXT_FIELDS, 'payload_checksum'] as const;

function wording(record: RolloutRecord): string {
  const { name, tools, tool_calls } = metadataOf(record);
  return JSON.stringify([WORDING_FIELDS.map((field) => record[field]), name, tools, tool_calls]);
}

/** The opening messages that read the same in every rollout, up to the model's first. */
export function sharedPrompt([first = [], ...others]: readonly (readonly Shown[])[]): Shown[] {
  const isShared = ({ record }: Shown, index: number): boolean =>
    ['system', 'developer', 'user'].includes(record.role ?? '') &&
    others.every((other) => other[index] && wording(other[index].record) === wording(record));
  const end = first.findIndex((shown, index) => !isShared(shown, index));
  return others.length === 0 ? [] : first.slice(0, end < 0 ? undefined : end);
}
