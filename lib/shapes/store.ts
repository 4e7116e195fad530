// What the API answers about a store and its writes. The TypeScript types and the OpenAPI document follow from it.

import * as z from 'zod/mini';
import { count, described } from './described.ts';

const version = count('The next position. Version N of a store is its records below position N.');
const complete = described(z.boolean(), 'False if the time ran out: call again, or leave the rest to the schedule.');

const attempt = count('How many rewinds the store has had.');

export const StoreInfo = z.object({ name: z.string(), uri: z.string(), version, attempt });

export const AddResult = z.object({
  write_token: described(z.string(), 'The handle on this write.'),
  visible: z.boolean(),
  ids: z.array(z.string()),
  count: z.int(),
  attempt,
});

const conflicting_rows = count("This write's records that were set aside because a different record has their id.");

export const WriteStatus = z.object({
  state: z.enum(['durable', 'visible', 'rejected']),
  conflicting_rows,
  fenced_rows: z.optional(count('How many were set aside because a rewind had ended their attempt. Absent if none.')),
});

export const WRITES_AT_ONCE = 1000;

export const WritesRequest = z.strictObject({
  write_tokens: z
    .array(z.string('expected text'), 'expected a list of write tokens')
    .check(z.maxLength(WRITES_AT_ONCE, `give at most ${WRITES_AT_ONCE} at a time`)),
});
export const WritesResult = z.object({
  unsealed: described(z.array(z.string()), 'Ask about these again later.'),
  set_aside: described(
    z.array(
      z.object({
        write_token: z.string(),
        conflicting_rows,
        fenced_rows: count('Those that were set aside because a rewind had ended their attempt.'),
        damaged_rows: z.optional(count('All of them, if storage damaged the write. Send it again.')),
      }),
    ),
    'A write that was sealed whole, or went to an earlier store of this name, is in neither list.',
  ),
});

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

const position = (description: string): z.ZodMiniInt =>
  described(z.int('expected a whole number').check(z.nonnegative('expected 0 or more')), description);
const dry_run = z.optional(described(z.boolean('expected true or false'), 'Seal and count, and hide nothing.'));

const rolloutIds = (most: number): z.ZodMiniArray<z.ZodMiniString> =>
  z
    .array(z.string('expected text').check(z.minLength(1, 'expected an id')), 'expected a list of rollout ids')
    .check(z.minLength(1, 'give at least one'), z.maxLength(most, `give at most ${most} at a time`));

const REWIND_ROLLOUTS = 100_000;

export const RewindRequest = z.strictObject({
  step: z.optional(described(z.int32('expected a step'), 'Hide the rollouts of this step or a later one.')),
  attempt: z.optional(position('With `step`: go back to what this attempt showed. A checkpoint saves it.')),
  to: z.optional(
    position('In place of `step`: go back to this version, less the rollouts that have gained a turn since.'),
  ),
  rollout_ids: z.optional(described(rolloutIds(REWIND_ROLLOUTS), 'In place of `step`: hide just these rollouts.')),
  if_attempt: z.optional(position('Rewind only from this attempt. It makes a retry harmless.')),
  if_version: z.optional(position('Rewind only from this version, which a dry run gives.')),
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
  before: z.optional(position('In place of `rollout_ids`: erase the rollouts that began below this position.')),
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
export type Observation = z.infer<typeof Observation>;
export type FlushResult = z.infer<typeof FlushResult>;
export type CleanupResult = z.infer<typeof CleanupResult>;
