import { groupBy } from '../../../lib/base/lists.ts';
import type { Filters, Rollout } from '../../../lib/shapes/reads.ts';
import type { StoreReader } from '../store-reader.ts';
import { EXCERPT_COLUMNS, type Excerpt, excerptOf, soughtBy } from './excerpt.ts';
import type { Listed, ListQuery } from './paged-list.tsx';

/** The first of a rollout's records to pass `where.any`. */
export interface Hit extends Excerpt {
  readonly id: string;
  readonly role?: string;
  readonly others: number;
}

export type ListedRollout = Rollout & { readonly hit?: Hit };

export async function loadRolloutPage(reader: StoreReader, query: ListQuery): Promise<Listed<ListedRollout>> {
  const { rollouts, ...cursor } = await reader.rollouts(query);
  const { any } = query.where;
  const hits = any && rollouts.length > 0 ? await hitsIn(reader, rollouts, any) : undefined;
  return { ...cursor, rows: rollouts.map((rollout) => ({ ...rollout, hit: hits?.get(rollout.rollout_id) })) };
}

/** A rollout may have thousands of records that pass, so text is read only for the first. */
async function hitsIn(reader: StoreReader, rollouts: readonly Rollout[], tests: Filters): Promise<Map<string, Hit>> {
  const filters = { ...tests, rollout_id: { in: rollouts.map(({ rollout_id }) => rollout_id) } };
  const { records } = await reader.list({ filters, columns: ['rollout_id', 'sequence_order'] });
  const inOrder = records.sort((a, b) => Number(a.sequence_order) - Number(b.sequence_order));
  const passing = groupBy(inOrder, ({ rollout_id }) => rollout_id);
  const firsts = await reader.records(
    [...passing.values()].flatMap(([first]) => first?.id ?? []),
    ['rollout_id', 'role', ...EXCERPT_COLUMNS],
  );
  const sought = soughtBy(tests);
  return new Map(
    Array.from(firsts.values(), (record) => {
      const others = (passing.get(record.rollout_id)?.length ?? 1) - 1;
      return [String(record.rollout_id), { id: record.id, role: record.role, others, ...excerptOf(record, sought) }];
    }),
  );
}
