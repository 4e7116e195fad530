// What reads take and answer. The TypeScript types and the OpenAPI document follow from it.

import * as z from 'zod/mini';
import type { FieldName } from '../record/fields.ts';
import type { RolloutRecord } from '../record/plain.ts';
import type { MetricColumn, RolloutColumn, RolloutFieldName } from '../record/rollout-fields.ts';
import { count, described } from './described.ts';

export const STATS_KEYS = [
  'step',
  'policy_version',
  'dataset',
  'problem_id',
  'stop_reason',
  'grader_id',
  'group_id',
  'group',
] as const;
const statistic = z.nullable(z.number());

const keyPart = z.nullable(z.union([z.number(), z.string()]));

export const GroupKey = z.object({
  step: z.nullable(z.int()),
  dataset: z.nullable(z.string()),
  problem_id: z.string(),
  group_id: z.nullable(z.string()),
});

export const StatsRow = z.object({
  key: described(z.union([keyPart, z.array(keyPart), GroupKey]), 'A list if `by` is one, and an object for by=group.'),
  rollouts: count('Rollouts that have a reward, finite or not.'),
  unrewarded: count('Rollouts that have none. Their metrics count all the same.'),
  reward: described(
    z.object({ mean: statistic, std: statistic, min: statistic, max: statistic }),
    "Of the finite rewards. std is the population's.",
  ),
  output_tokens_mean: described(z.nullable(z.number()), 'Per rollout, over those that have a token count.'),
  groups: z.int(),
  flat_groups: count('Groups of two or more rollouts that all have one finite reward, and so teach nothing.'),
  non_finite: count('Rollouts whose reward is NaN or infinite.'),
  best_reward_mean: described(
    statistic,
    'The mean over groups of the best finite reward: pass@k, for rewards of 0 and 1.',
  ),
  metrics: described(
    z.record(z.string(), z.object({ mean: statistic, count: z.int() })),
    'Of the finite values of each name.',
  ),
  stop_reasons: z.record(z.string(), z.int()),
});

export type StatsBy = (typeof STATS_KEYS)[number] | MetricColumn;
export type GroupKey = z.infer<typeof GroupKey>;
export type AnyStatsRow = z.infer<typeof StatsRow>;
/** A row by one column. By a list the key is a list, and by group it is a `GroupKey`. */
export type StatsRow<Key = number | string | null> = Omit<AnyStatsRow, 'key'> & { key: Key };

type FilterValue = string | number | bigint | boolean | Date;

type Operators = { readonly [Op in 'eq' | 'ne' | 'lt' | 'lte' | 'gt' | 'gte']?: FilterValue } & {
  readonly in?: readonly (FilterValue | null)[];
  readonly is_null?: boolean;
  readonly contains?: string;
  /** A regular expression in RE2's syntax, found anywhere in the text. */
  readonly matches?: string;
};

type Tests = FilterValue | Operators | null;

/** Picks records. All must hold, and a plain value is equality. `text` searches turns, and `notes` annotations. */
export type Filters = { readonly [Name in FieldName | 'text' | 'notes' | `metadata.${string}` | MetricColumn]?: Tests };

/** Picks rollouts, by their columns, by their first turn's metadata, and by a filter that `any` of their records passes. */
export type Where = { readonly [Name in RolloutColumn | `metadata.${string}`]?: Tests } & { readonly any?: Filters };

export interface ReadOptions {
  /** Only these are read from storage. `id` and `position` always come. */
  readonly columns?: readonly string[];
  /** Read this version; the answer never changes. */
  readonly as_of?: number;
  /** Seal first, so that every acknowledged write is included. */
  readonly consistent?: boolean;
}

export interface ListOptions extends ReadOptions {
  readonly filters?: Filters;
  readonly where?: Where;
  /** The first position to consider. Pass back `next` to go on. */
  readonly from?: number;
  readonly offset?: number;
  /** There is no default limit. */
  readonly limit?: number;
}

export interface RolloutOptions extends Omit<ListOptions, 'filters'> {
  /** The same as `where`. */
  readonly filters?: Where;
  /** A number column or `metrics.<name>`, with a leading "-" for the greatest first. It pages by `offset`. */
  readonly order?: string;
}

export interface GroupOptions extends Omit<RolloutOptions, 'offset' | 'order'> {
  /** How many rewarded rollouts complete a group. */
  readonly size: number;
  /** List the groups that still wait, and the rollouts that came after their group was full. */
  readonly incomplete?: boolean;
  /** Leave out the groups that have fewer than two different finite rewards. */
  readonly skip_flat?: boolean;
  /** Seconds, 20 at most, to wait for `limit` groups. */
  readonly wait?: number;
  /** `RANK/WORLD`: one rank's share of a full page. */
  readonly shard?: string;
}

export interface StatsOptions extends Omit<RolloutOptions, 'columns' | 'from' | 'order'> {
  readonly by?: StatsBy | readonly StatsBy[];
  readonly order?: 'reward' | '-reward';
  /** The first step, where `by` starts with `step`. */
  readonly from?: number;
}

/** A rollout's row. Unset columns, and those that `columns` left out, are absent. */
export type Rollout = Pick<RolloutRecord, Exclude<RolloutFieldName & keyof RolloutRecord, 'metrics'>> & {
  rollout_id: string;
  metrics?: Record<string, number>;
  num_records?: number;
  oldest_policy_version?: number;
  [metric: MetricColumn]: number | undefined;
};

export interface Group<R = RolloutRecord> extends GroupKey {
  /** Null while it waits. */
  completed_at: number | null;
  /** These rollouts came after the group was full. */
  surplus?: true;
  rollouts: { rollout_id: string; reward: number | null; metrics: Record<string, number>; records: R[] }[];
}

export interface Cursor {
  next: number;
  has_more: boolean;
  version: number;
}

export interface RecordList extends Cursor {
  records: RolloutRecord[];
}

export interface RolloutList extends Cursor {
  rollouts: Rollout[];
}

export interface GroupList extends Cursor {
  groups: Group[];
  /** With `shard`: whether the ranks have `limit` groups between them. */
  is_full?: boolean;
}

export interface StatsList extends Cursor {
  rows: AnyStatsRow[];
}
