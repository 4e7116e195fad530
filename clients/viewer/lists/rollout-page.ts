import { groupBy } from '../../../lib/base/lists.ts';
import { ANNOTATION, METRIC_PREFIX } from '../../../lib/record/rollout-fields.ts';
import type { Filters, Rollout } from '../../../lib/shapes/reads.ts';
import type { StoreReader } from '../store-reader.ts';
import { EXCERPT_COLUMNS, type Excerpt, excerptOf, soughtBy } from './excerpt.ts';
import type { Listed, ListQuery } from './paged-list.tsx';
import { readPrompts } from './problem-text.ts';

/** The first of a rollout's records to pass `where.any`, or else the grader's that last gave its label. */
export interface Hit extends Excerpt {
  readonly id: string;
  readonly role?: string;
  readonly others: number;
}

export type ListedRollout = Rollout & { readonly prompt?: string; readonly hit?: Hit };

export async function loadRolloutPage(
  reader: StoreReader,
  query: ListQuery,
  flagged?: string,
): Promise<Listed<ListedRollout>> {
  const { rollouts, ...cursor } = await reader.rollouts(query);
  const { any } = query.where;
  const tests = any ?? (flagged && { role: ANNOTATION.role, [METRIC_PREFIX + flagged]: { is_null: false } });
  if (rollouts.length === 0) return { ...cursor, rows: [] };
  const [promptOf, hits] = await Promise.all([
    readPrompts(reader, rollouts),
    tests ? hitsIn(reader, rollouts, tests, any ? 0 : -1) : undefined,
  ]);
  return {
    ...cursor,
    rows: rollouts.map((one) => ({ ...one, prompt: promptOf(one), hit: hits?.get(one.rollout_id) })),
  };
}

/** A rollout may have thousands of records that pass, so text is read only for the `nth`. */
async function hitsIn(
  reader: StoreReader,
  rollouts: readonly Rollout[],
  tests: Filters,
  nth: number,
): Promise<Map<string, Hit>> {
  const filters = { ...tests, rollout_id: { in: rollouts.map(({ rollout_id }) => rollout_id) } };
  const { records } = await reader.list({ filters, columns: ['rollout_id', 'sequence_order'] });
  const inOrder = records.sort((a, b) => Number(a.sequence_order) - Number(b.sequence_order));
  const passing = groupBy(inOrder, ({ rollout_id }) => rollout_id);
  const shown = await reader.records(
    [...passing.values()].flatMap((all) => all.at(nth)?.id ?? []),
    ['rollout_id', 'role', ...EXCERPT_COLUMNS],
  );
  const sought = soughtBy(tests);
  return new Map(
    Array.from(shown.values(), (record) => {
      const others = (passing.get(record.rollout_id)?.length ?? 1) - 1;
      return [String(record.rollout_id), { id: record.id, role: record.role, others, ...excerptOf(record, sought) }];
    }),
  );
}
