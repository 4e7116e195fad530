import type { ComponentChildren, VNode } from 'preact';
import type { Where } from '../../../lib/shapes/reads.ts';
import { count } from '../format.ts';
import { Turns } from '../parts/pager.tsx';
import { Empty, Loaded } from '../parts/states.tsx';
import { changed, FIRST_PAGE, type Place } from '../place.ts';
import { isEmpty } from '../selection.ts';
import type { StoreReader } from '../store-reader.ts';
import { useRead } from '../use-read.ts';

const MAX_TRAIL = 20;

export interface Range {
  readonly limit: number;
  readonly offset?: number;
  readonly from?: number;
}

export interface Listed<Row> {
  readonly rows: readonly Row[];
  readonly next: number;
  readonly has_more: boolean;
}

interface ListProps<Row> {
  readonly place: Place;
  readonly where: Where;
  /** They name the list among all of the store's. */
  readonly inputs: readonly [name: string, ...unknown[]];
  readonly size: number;
  /** It pages by offset, and not by cursor. */
  readonly isSorted: boolean;
  readonly mayReadAll: boolean;
  readonly doing: string;
  readonly load: (reader: StoreReader, range: Range) => Promise<Listed<Row>>;
  readonly children: (rows: readonly Row[], pager: VNode) => ComponentChildren;
}

/** A list that the server gives a page at a time. The URL has the page's number, or the trail of cursors that led to it. */
export function PagedList<Row>({ place, size, isSorted, mayReadAll, ...list }: ListProps<Row>): VNode {
  const number = Math.max(1, Math.floor(Number(place.params.page)) || 1);
  const trail = place.params.from?.split('.') ?? [];
  const range = { limit: size, ...(isSorted ? { offset: (number - 1) * size } : { from: Number(trail.at(-1) ?? 0) }) };
  const page = useRead<Listed<Row>>(({ reader }) => list.load(reader, range), [...list.inputs, range], { mayReadAll });
  const pagerOf = ({ next, has_more }: Listed<Row>): VNode => {
    const toPage = (one: number): string => changed(place, { page: one === 1 ? null : one });
    const toTrail = (all: unknown[]): string => changed(place, { from: all.slice(-MAX_TRAIL).join('.') || null });
    const [first, previous, later] = isSorted
      ? [1, number - 1, number + 1].map(toPage)
      : [[], trail.slice(0, -1), [...trail, next]].map(toTrail);
    const isLater = isSorted ? number > 1 : trail.length > 0;
    const label = isSorted ? `Page ${count(number)}` : undefined;
    return <Turns label={label} first={isLater && first} previous={isLater && previous} next={has_more && later} />;
  };
  return (
    <Loaded from={page} doing={list.doing}>
      {(found) => found.rows.length > 0 ? list.children(found.rows, pagerOf(found)) : <NoMatch place={place} where={list.where} />}
    </Loaded>
  );
}

/** Says exactly what was asked, and does not guess why nothing answers to it. */
function NoMatch({ place, where }: { place: Place; where: Where }): VNode {
  const { step, page, from } = place.params;
  if (page ?? from) {
    return (
      <Empty>
        The list ends before this page. <a href={changed(place, FIRST_PAGE)}>Go to its start</a>
      </Empty>
    );
  }
  return (
    <Empty>
      No visible rollout {step !== undefined && (step === 'none' ? 'without a step ' : `of step ${step} `)}
      {isEmpty(where) ? 'is here' : ['passes ', <code key="where">{JSON.stringify(where)}</code>]}.{' '}
      {step !== undefined && <a href={changed(place, { step: null })}>Look in all steps</a>}
    </Empty>
  );
}
