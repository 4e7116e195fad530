import type { ComponentChildren, VNode } from 'preact';
import type { Cursor, Where } from '../../../lib/shapes/reads.ts';
import { Turns } from '../parts/pager.tsx';
import { Empty, Loaded } from '../parts/states.tsx';
import { changed, FIRST_PAGE, type Place } from '../place.ts';
import { isEmpty } from '../selection.ts';
import type { StoreReader } from '../store-reader.ts';
import { useRead } from '../use-read.ts';

const MAX_TRAIL = 20;

export interface Range {
  readonly limit: number;
  readonly from?: number;
}

export type Listed<Row> = Cursor & { readonly rows: readonly Row[] };

interface ListProps<Row> {
  readonly place: Place;
  readonly where: Where;
  /** They name the list among all of the store's. */
  readonly inputs: readonly [name: string, ...unknown[]];
  readonly size: number;
  /** The URL's name for the trail, where a page has two lists. */
  readonly param?: keyof typeof FIRST_PAGE;
  readonly mayReadAll: boolean;
  readonly doing: string;
  readonly load: (reader: StoreReader, range: Range) => Promise<Listed<Row>>;
  readonly children: (rows: readonly Row[], pager: VNode) => ComponentChildren;
}

/** A list that the server gives a page at a time. The URL has the trail of cursors, so that there is a way back. */
export function PagedList<Row>({ place, size, param = 'from', mayReadAll, ...list }: ListProps<Row>): VNode {
  const trail = place.params[param]?.split('.') ?? [];
  const range = { limit: size, from: trail.length > 0 ? Number(trail.at(-1)) : undefined };
  const page = useRead((reader) => list.load(reader, range), [...list.inputs, range], { mayReadAll });
  const to = (cursors: unknown[]): string => changed(place, { [param]: cursors.slice(-MAX_TRAIL).join('.') || null });
  const [first, previous] = trail.length > 0 ? [to([]), to(trail.slice(0, -1))] : [];
  const pagerOf = ({ next, has_more }: Cursor): VNode => (
    <Turns first={first} previous={previous} next={has_more && to([...trail, next])} />
  );
  return (
    <Loaded from={page} doing={list.doing}>
      {(found) =>
        found.rows.length > 0 ? list.children(found.rows, pagerOf(found)) : <NoMatch place={place} where={list.where} />
      }
    </Loaded>
  );
}

/** Says exactly what was asked, and does not guess why nothing answers to it. */
function NoMatch({ place, where }: { place: Place; where: Where }): VNode {
  const { step, from, rows_from } = place.params;
  if (from ?? rows_from) {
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
