// What is asked and answered about a store and its writes. The checks, OpenAPI and both languages' types follow from it.

import * as z from 'zod/mini';
import { LIMITS } from '../base/limits.ts';
import { count, described, optional } from './described.ts';
import { expected, Flag, seconds, Text, wholeNumber } from './request.ts';

const version = count('The next position. Version N of a store is its records below position N.');
const complete = described(z.boolean(), 'False if the time ran out: call again, or leave the rest to the schedule.');

const attempt = count('How many rewinds the store has had.');

const listOf = (item: z.ZodMiniString<string>, things: string, most: number): z.ZodMiniArray<typeof item> =>
  z.array(item, expected(`a list of ${things}`)).check(z.maxLength(most, `give at most ${most} at a time`));

const hex = (digits: number): z.ZodMiniString<string> =>
  Text.check(z.regex(new RegExp(`^[0-9a-f]{${digits}}$`), expected(`${digits} hex digits in lower case`)));

export const Health = z.object({ status: z.literal('ok') });

export const StoreInfo = z.object({
  name: z.string(),
  uri: z.string(),
  version,
  attempt,
  tags: z.array(z.string()),
  config: optional(z.unknown(), 'Null if the store has none.'),
});

export const UploadQuery = z.strictObject({
  upload: optional(Text, "Take the body from this upload. Send the upload's Content-Type, and no body."),
});
export const Upload = z.object({
  upload_id: z.string(),
  url: described(z.string(), 'Takes a PUT with no token, for 15 minutes.'),
});

export const PayloadUploadsRequest = z.strictObject({
  sha256: described(listOf(hex(64), 'checksums', LIMITS.payloads), "A list of each payload's SHA-256, in hex."),
});
export const PayloadUploads = z.object({
  upload_id: z.string(),
  payloads: described(
    z.array(z.object({ url: Upload.shape.url, headers: described(z.record(z.string(), z.string()), 'For the PUT.') })),
    'In the order of the request.',
  ),
});

export const PayloadsRequest = z.strictObject({
  ids: described(listOf(Text, 'record ids', LIMITS.payloads), 'A list of the ids of records.'),
  as_of: optional(wholeNumber(), 'Read this version.'),
});
export const PayloadList = z.object({
  payloads: described(
    z.array(
      z.object({
        id: z.string(),
        url: described(z.string(), 'Takes a GET with no token, for 15 minutes.'),
        checksum: described(z.string(), 'As `sha256:<hex>`. Check the bytes against it.'),
      }),
    ),
    'In position order. An id is left out unless the version shows its record, and that has a payload.',
  ),
  version,
});

export const AddQuery = z.extend(UploadQuery, {
  payloads: optional(hex(32), 'An `upload_id` of payloads. The `binary_payload` "<upload_id>:<SHA-256>" names one.'),
  flush: optional(Flag, 'Make the records visible to every reader before the reply.'),
  attempt: optional(wholeNumber(), 'The attempt that the writer holds. If a rewind has ended it, a turn is a 409.'),
});
export const AddResult = z.object({
  write_token: described(z.string(), 'The handle on this write.'),
  visible: z.boolean(),
  ids: z.array(z.string()),
  count: z.int(),
  attempt,
});
export const AddReply = z.extend(AddResult, { version: count('Includes this write only when `visible` is true.') });

export const WriteQuery = z.strictObject({
  wait: optional(seconds(25), 'How long to wait while the write is only durable; 25 s at most.'),
});

const conflicting_rows = count("This write's records that were set aside because a different record has their id.");

export const WriteStatus = z.object({
  state: z.enum(['durable', 'visible', 'rejected']),
  conflicting_rows,
  fenced_rows: z.optional(count('How many were set aside because a rewind had ended their attempt. Absent if none.')),
});

export const WRITES_AT_ONCE = 1000;

export const WritesRequest = z.strictObject({
  write_tokens: described(listOf(Text, 'write tokens', WRITES_AT_ONCE), 'A list of those that adds returned.'),
});
const SetAsideWrite = z.object({
  write_token: z.string(),
  conflicting_rows,
  fenced_rows: count('Those that were set aside because a rewind had ended their attempt.'),
  damaged_rows: optional(z.int(), 'All of them, if storage damaged the write. Send it again.'),
});
export const WritesResult = z.object({
  unsealed: described(z.array(z.string()), 'Ask about these again later.'),
  set_aside: described(z.array(SetAsideWrite), 'A clean write, or one to an earlier store, is in neither list.'),
});

export const RejectedQuery = z.strictObject({
  limit: optional(wholeNumber(), 'The most to return. There is no default.'),
  offset: optional(wholeNumber(), 'How many to skip.'),
});
const RejectedItem = z.object({
  kind: z.enum(['conflict', 'fenced', 'damaged_segment']),
  id: optional(z.string(), 'Of a conflicting or fenced record.'),
  write_token: optional(z.string(), 'Of the add whose segment was damaged.'),
  rows: z.optional(z.int()),
  reason: z.string(),
  at: count('When it was set aside, in Unix ms.'),
  url: described(z.string(), 'The path on this service from which to GET it.'),
});
export const RejectedList = z.object({ rejected: z.array(RejectedItem), has_more: z.boolean() });

const positions = { from: z.int(), until: count('One past the last position.') };

export const Observation = z.object({
  row_count: count('Visible records; exact.'),
  unflushed_rows: count('Durable and not visible, over all writers. A retry counts until it is sealed.'),
  unflushed_segments: z.int(),
  flush_lag_ms: count('The age of the oldest unflushed write; 0 if there is none.'),
  pending_wal_generations: count('Generations that await a merge.'),
  fragment_count: count('Base tables and generations.'),
  version,
  attempt,
  last_updated: count('When the manifest last changed, in Unix ms.'),
  bytes: count('The size of the tables in storage, without blobs.'),
  duplicate_rows: count('Copies that were dropped because the same record was stored.'),
  conflicting_rows: count('Records that were set aside because a different one has their id.'),
  fenced_rows: count('Records that were set aside because a rewind had ended their attempt.'),
  rejected_segments: count('Damaged segments that were set aside.'),
  tables: described(z.array(z.string()), 'Lance URIs in position order, for outside tools.'),
  hidden: described(z.array(z.object(positions)), 'The positions that a tool which reads `tables` must skip.'),
  rewinds: described(
    z.array(
      z.object({
        to: z.int(),
        version: count('The last version of the attempt.'),
        step: z.optional(z.int()),
        at: z.optional(count('When it was made, in Unix ms. Rewinds from format 2 have none.')),
      }),
    ),
    'Item N ended attempt N.',
  ),
  pending_erasures: count('0 once no byte is left of anything that was erased.'),
  damaged_tables: described(
    z.array(z.object({ uri: z.string(), ...positions, reason: z.string() })),
    'Reads that need one of these fail until it is repaired.',
  ),
});

export const FlushResult = z.object({ version, sealed_rows: z.int(), complete });
export const CleanupResult = z.object({ version, sealed_rows: z.int(), merged_generations: z.int(), complete });

// For lance-context clients.
export const CompactRequest = z.strictObject({
  target_rows_per_fragment: optional(z.nullable(wholeNumber()), 'Ignored.'),
  materialize_deletions: optional(z.nullable(Flag), 'Ignored.'),
});
export const CheckoutRequest = z.strictObject({ version: z.optional(wholeNumber()) });
export const CompactResult = z.object({
  fragments_removed: z.int(),
  fragments_added: z.int(),
  files_removed: z.int(),
  files_added: z.int(),
});
export const CompactStats = z.object({
  total_fragments: z.int(),
  is_compacting: z.literal(false),
  total_compactions: z.int(),
});

const dry_run = optional(Flag, 'Seal and count, and hide nothing.');

const rolloutIds = (most: number): z.ZodMiniArray<z.ZodMiniString<string>> =>
  listOf(Text.check(z.minLength(1, 'expected an id')), 'rollout ids', most).check(z.minLength(1, 'give at least one'));

export const REWIND_ROLLOUTS = 100_000;

export const RewindRequest = z.strictObject({
  step: optional(z.int32(expected('a step')), 'Hide the rollouts of this step or a later one.'),
  attempt: optional(wholeNumber(), 'With `step`: go back to what this attempt showed. A checkpoint saves it.'),
  to: optional(
    wholeNumber(),
    'In place of `step`: go back to this version, less the rollouts that gained a turn since.',
  ),
  rollout_ids: optional(rolloutIds(REWIND_ROLLOUTS), 'In place of `step`: hide just these rollouts.'),
  if_attempt: optional(wholeNumber(), 'Rewind only from this attempt. It makes a retry harmless.'),
  if_version: optional(wholeNumber(), 'Rewind only from this version, which a dry run gives.'),
  dry_run,
});
export const RewindResult = z.object({
  version,
  attempt: count("The attempt that it began. After a dry run, this and `version` are the store's own."),
  hidden_rows: z.int(),
  restored_rows: count('Records of abandoned attempts that show again.'),
  to: count('The first position that it hid; the version before it, if it hid nothing.'),
});

export const ERASE_ROLLOUTS = 1000;

export const EraseRequest = z.strictObject({
  rollout_ids: z.optional(rolloutIds(ERASE_ROLLOUTS)),
  before: optional(wholeNumber(), 'In place of `rollout_ids`: erase the rollouts that began below this position.'),
  dry_run,
});
export const EraseResult = z.object({ erased_rows: count('Includes records that a rewind had hidden.') });

export const PurgeResult = z.object({ purged_stores: count('Deleted stores of this name.'), complete });

export type RewindRequest = z.infer<typeof RewindRequest>;
export type RewindResult = z.infer<typeof RewindResult>;
export type EraseRequest = z.infer<typeof EraseRequest>;
export type EraseResult = z.infer<typeof EraseResult>;
export type PurgeResult = z.infer<typeof PurgeResult>;
export type StoreInfo = z.infer<typeof StoreInfo>;
export type AddResult = z.infer<typeof AddResult>;
export type WriteStatus = z.infer<typeof WriteStatus>;
export type WritesResult = z.infer<typeof WritesResult>;
export type RejectedList = z.infer<typeof RejectedList>;
export type Observation = z.infer<typeof Observation>;
export type FlushResult = z.infer<typeof FlushResult>;
export type CleanupResult = z.infer<typeof CleanupResult>;
