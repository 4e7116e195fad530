// Finds the records that pass a filter. What must be tested here is read a slice at a time, so any amount fits.

import pMap from 'p-map';
import { pack } from '../../base/lists.ts';
import { decodeRows } from '../../record/arrow/decode.ts';
import type { Condition } from '../../record/condition.ts';
import type { Column, Row } from '../../record/fields.ts';
import { isLookup } from '../read/lookup.ts';
import { type Found, findInTable, readTable } from '../read/table-reader.ts';
import type { Span, View } from '../read/view.ts';
import { slicesOf } from '../tables/slices.ts';
import type { Filter } from './filters.ts';
import type { Pace } from './pace.ts';
import { findRows, type Piece, piecesOf, tablesFor } from './scan.ts';
import { checkOf } from './tests.ts';

const IDS_PER_QUERY = 2000;
const SLICES_AT_ONCE = 3;
const SLICES_PER_SPAN = 6;
const FIRST_PATTERN_BYTES = 128 * 1024;
const SPAN_MS = 2000;
/** From this share of a range on, scanning it all costs less than picking out rows. */
export const DENSE = 1 / 16;

/** A view, and how to go about reading it. */
export interface Search {
  readonly view: View;
  readonly pace: Pace;
}

/** The records of the span that pass, in order, with only these columns, which should be narrow. */
export async function searchSpan<C extends Column>(
  search: Search,
  filter: Filter,
  span: Span,
  columns: readonly C[] = [],
): Promise<Found<C>[]> {
  const { view, pace } = search;
  const { where, local } = filter;
  await pace.breathe();
  if (local.length === 0) return findRows(view, columns, where, span);
  if (isLookup(where)) return thosePassing(search, { where: [], local }, await findRows(view, columns, where, span));
  const wanted = [...new Set([...columns, ...local.flatMap((test) => test.columns)])];
  return eachPiece(search, piecesOf(tablesFor(view, where), span), async ({ table, within }) => {
    const passing = await testRows(pace, await findInTable(view, table, wanted, where, within as Span), {
      where: [],
      local,
    });
    return passing.map(
      (row) => Object.fromEntries(['position' as const, ...columns].map((name) => [name, row[name]])) as Found<C>,
    );
  });
}

/** Those of these items, which must ascend, at whose positions is a record that passes. */
export async function thosePassing<T extends { position: number }>(
  search: Search,
  filter: Filter,
  items: readonly T[],
): Promise<T[]> {
  const { view, pace } = search;
  const columns = [
    ...new Set([...filter.where.map(({ column }) => column), ...filter.local.flatMap((test) => test.columns)]),
  ];
  const pieces = piecesOf(
    view.tables,
    items.map(({ position }) => position),
  );
  const positions = await eachPiece(search, pieces, async ({ table, within }) => {
    const listed = within as number[];
    const span = { from: listed[0] as number, until: (listed.at(-1) as number) + 1 };
    const isRun = listed.length === span.until - span.from;
    const rows = decodeRows<Found<never>>(await readTable(view, table, columns, isRun ? span : listed));
    return (await testRows(pace, rows, filter)).map(({ position }) => position);
  });
  const passing = new Set(positions);
  return items.filter(({ position }) => passing.has(position));
}

/** The records of these rollouts in the span that meet the conditions, in order, found through the lookups. */
export async function lookUpRecords(
  search: Search,
  rolloutIds: readonly string[],
  where: readonly Condition[],
  span: Span,
): Promise<Found<'rollout_id'>[]> {
  const lookUp = async (value: string[]): Promise<Found<'rollout_id'>[]> => {
    await search.pace.breathe();
    return findRows(search.view, ['rollout_id'], [{ column: 'rollout_id', op: 'in', value }, ...where], span);
  };
  const found = await pMap(
    pack(rolloutIds, IDS_PER_QUERY, () => 1),
    lookUp,
    { concurrency: 4 },
  );
  return found.flat().sort((a, b) => a.position - b.position);
}

/**
 * Makes the function that says where a span should end, for its search with these filters to take a few seconds at most.
 * Regular expressions differ a thousandfold in speed, so with one the spans start small, and grow while they are quick.
 */
export function scanEnds({ view, pace }: Search, filters: readonly Filter[]): (from: number) => number {
  const { tables, store, version } = view;
  const readsText = ({ where, local }: Filter): boolean =>
    local.length > 0 || where.some(({ op }) => op === 'contains');
  if (!filters.some(readsText)) return () => version;
  const mostBytes = store.bounds.sliceBytes * SLICES_PER_SPAN;
  const isTimed = pace.isPartial && filters.some(({ local }) => local.some(({ check }) => check.op === 'matches'));
  let [budget, lastMs]: [number, number | undefined] = [
    isTimed ? Math.min(mostBytes, FIRST_PATTERN_BYTES) : mostBytes,
    undefined,
  ];
  return (from) => {
    const nowMs = store.clock.nowMs();
    if (isTimed && lastMs !== undefined)
      budget = Math.min(mostBytes, budget * Math.min(8, SPAN_MS / Math.max(1, nowMs - lastMs)));
    lastMs = nowMs;
    let left = budget;
    for (const { first, end, bytes } of tables.flatMap(slicesOf)) {
      if (end <= from) continue;
      const [start, perPosition] = [Math.max(first, from), bytes / (end - first)];
      if ((end - start) * perPosition > left) return start + Math.max(1, Math.ceil(left / perPosition));
      left -= (end - start) * perPosition;
    }
    return version;
  };
}

async function eachPiece<T>(
  { view, pace }: Search,
  pieces: readonly Piece[],
  work: (piece: Piece) => Promise<T[]>,
): Promise<T[]> {
  const found: T[][] = [];
  for (const group of pack(pieces, view.store.bounds.sliceBytes * SLICES_AT_ONCE, ({ bytes }) => bytes)) {
    await pace.breathe();
    found.push(...(await pMap(group, work, { concurrency: 32 })));
  }
  return found.flat();
}

async function testRows<R extends Found<never>>(
  pace: Pace,
  rows: readonly R[],
  { where, local }: Filter,
): Promise<R[]> {
  const tests = [
    ...where.map((test) => ({ check: checkOf(test), valuesOf: (row: Row) => [row[test.column]] })),
    ...local,
  ];
  const passing: R[] = [];
  for (const row of rows) {
    let isPassing = true;
    for (const { check, valuesOf } of tests) {
      // A loop, since the pieces of a read share its turn, and another may have used it up.
      while (pace.isTurnOver()) await pace.breathe();
      isPassing = false;
      for (const value of valuesOf(row)) {
        if (check.pattern && typeof value === 'string') {
          const search = check.pattern.search(value, row.position);
          let step: IteratorResult<void, boolean>;
          do {
            while (pace.isTurnOver()) await pace.breathe();
            step = search.next();
          } while (!step.done);
          isPassing = step.value;
        } else isPassing = check.passes(value);
        if (isPassing) break;
      }
      if (!isPassing) break;
    }
    if (isPassing) passing.push(row);
  }
  return passing;
}
