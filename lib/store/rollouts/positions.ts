import { type Span, spansOf, unite } from '../../base/spans.ts';
import { findRows } from '../read/table-reader.ts';
import type { Frame } from './frame/frame.ts';
import { textAt } from './frame/texts.ts';
import type { Rollouts } from './rollouts.ts';

/** The positions of all the records of these rollouts. Only those that lie among others' in one block have to be read. */
export async function spansOfRollouts(rollouts: Rollouts, wanted: Frame): Promise<Span[]> {
  const parts = await rollouts.partsOf(wanted);
  const [lasts, counts, ids] = [
    parts.numbers('last_position'),
    parts.numbers('num_records'),
    parts.texts('rollout_id'),
  ];
  const [spans, mixed, sought]: [Span[], Span[], Set<string | undefined>] = [[], [], new Set()];
  parts.numbers('position').forEach((from, row) => {
    const until = (lasts[row] as number) + 1;
    if (counts[row] === until - from) spans.push({ from, until });
    else if (counts[row] === 2) spans.push(...spansOf([from, until - 1]));
    else {
      mixed.push({ from, until });
      sought.add(textAt(ids, row));
    }
  });
  const records = await findRows(rollouts.view, ['rollout_id'], [], unite(mixed));
  return unite([...spans, ...spansOf(records.flatMap((row) => (sought.has(row.rollout_id) ? row.position : [])))]);
}
