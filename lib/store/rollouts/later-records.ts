import { groupBy, pack } from '../../base/lists.ts';
import { intersect, unite } from '../../base/spans.ts';
import { type Found, findRows } from '../read/table-reader.ts';
import { type View, withRewound } from '../read/view.ts';
import { textAt } from './frame/texts.ts';
import { Rollouts } from './rollouts.ts';
import { Blocks } from './summary/blocks.ts';

const BLOCKS_AT_ONCE = 4;

export type LaterRecord = Found<'id' | 'rollout_id' | 'is_turn'> & {
  /** The first position of its rollout. */
  readonly began: number;
};

/**
 * The records from `cut` on, hidden or not, of the rollouts that began below it. Attempts may each have a rollout of one
 * id, and a record is of the one that its own attempt shows.
 */
export async function* laterRecords(view: View, cut: number): AsyncGenerator<LaterRecord[]> {
  const [everything, { attempts }] = [withRewound(view, []), view];
  const reaching = new Blocks(everything).all.filter(({ until, reach }) => until > cut && reach.rollouts < cut);
  for (const blocks of pack(reaching, BLOCKS_AT_ONCE, () => 1)) {
    const spans = intersect(unite(blocks), [{ from: cut, until: view.version }]);
    const records = await findRows(everything, ['id', 'rollout_id', 'is_turn', 'attempt'], [], spans);
    for (const [attempt, own] of groupBy(records, (record) => record.attempt ?? attempts.at(record.position))) {
      const earlier = withRewound(view.asOf(Math.min(cut, attempts.endOf(attempt))), attempts.hiddenIn(attempt));
      const found = await new Rollouts(earlier).named(
        own.map(({ rollout_id }) => rollout_id),
        Math.min(...blocks.map(({ reach }) => reach.rollouts)),
      );
      const ids = found.texts('rollout_id');
      const firsts = new Map(Array.from(found.numbers('position'), (position, row) => [textAt(ids, row), position]));
      yield own.flatMap((record) => {
        const began = firsts.get(record.rollout_id);
        return began === undefined ? [] : { ...record, began };
      });
    }
  }
}
