// Tables of formats 1 and 2 lack two columns that follow from the others. Lance works them out, so that no text or token
// has to leave it. lib/record/turn.ts has the same rules for a record in hand.

import type { Column } from '../record/fields.ts';
import { CONTENT_FIELDS, GRADE_FIELDS, PLACE_FIELDS, TOOL_CALLS, VERDICT_FIELDS } from '../record/turn.ts';

/** The columns of any width that the expressions read. */
export const DERIVED_FROM: readonly Column[] = [
  ...CONTENT_FIELDS,
  'role',
  'rationale',
  'metadata',
  'grader_id',
  'dataset',
  'problem_id',
];

/** An expression for each of `wanted` that the table lacks and can do without. */
export function derivedColumns(wanted: readonly Column[], stored: ReadonlySet<string>): [Column, string][] {
  const setsAny = (names: readonly Column[]): string =>
    `(${names.flatMap((name) => (stored.has(name) ? `\`${name}\` IS NOT NULL` : [])).join(' OR ')})`;
  const callsTools = `(metadata IS NOT NULL AND strpos(metadata, '${TOOL_CALLS}') > 0)`;
  const thinks = `(rationale IS NOT NULL AND NOT ${setsAny(GRADE_FIELDS)})`;
  const says = `(${setsAny(CONTENT_FIELDS)} OR ${callsTools} OR ${thinks})`;
  const isPlaced = `(${setsAny(PLACE_FIELDS)} OR problem_id != rollout_id)`;
  const expressions: [Column, string][] = [
    ['is_turn', `role != 'grader' AND ${says}`],
    ['is_verdict', `role = 'grader' OR (NOT ${isPlaced} AND NOT ${says} AND ${setsAny(VERDICT_FIELDS)})`],
  ];
  return expressions.filter(([name]) => wanted.includes(name) && !stored.has(name));
}
