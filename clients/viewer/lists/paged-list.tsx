import type { ComponentChildren, VNode } from 'preact';
import type { Cursor, Filters, Where } from '../../../lib/shapes/reads.ts';
import { Turns } from '../parts/pager.tsx';
import { Empty, Loaded } from '../parts/states.tsx';
import { changed, type FIRST_PAGE, place, restarted } from '../place.ts';
import { isEmpty } from '../selection.ts';
import type { StoreReader } from '../store-reader.ts';
import { useRead } from '../use-read.ts';

const MAX_TRAIL = 20;

/** What a list is of. The reader's tests are in `where`, and the page's in `filters`. */
export interface ListQuery<Order = string> {
  readonly where: Where;
  readonly filters: Filters;
  /** Without one, as added. */
  readonly order?: Order;
}

export type Listed<Row> = Cursor & { readonly rows: readonly Row[] };

interface ListProps<Query, Row> {
  /** With the query, it names the list among all of the store's. */
  readonly name: string;
  readonly query: Query;
  /** What an empty list says was asked, if that is more than `where`. */
  readonly shownWhere?: Where;
  readonly size: number;
  /** The URL's name for the trail, where a page has two lists. */
  readonly param?: keyof typeof FIRST_PAGE;
  /** By default, if it tests or sorts rollouts that the page has not narrowed. */
  readonly mayReadAll?: boolean;
  readonly doing: string;
  readonly load: (reader: StoreReader, query: Query & { limit: number; from?: number }) => Promise<Listed<Row>>;
  /** Goes beside the pager. */
  readonly note?: string;
  readonly children: (rows: readonly Row[]) => ComponentChildren;
}

/** A list that the server gives a page at a time. The URL has the trail of cursors, so that there is a way back. */
export function PagedList<Query extends ListQuery, Row>(list: ListProps<Query, Row>): VNode {
  const { where, filters, order } = list.query;
  const { param = 'from', mayReadAll = isEmpty(filters) && (order !== undefined || !isEmpty(where)) } = list;
  const trail = place.params[param]?.split('.') ?? [];
  const query = { ...list.query, limit: list.size, from: trail.length > 0 ? Number(trail.at(-1)) : undefined };
  const page = useRead((reader) => list.load(reader, query), [list.name, query], { mayReadAll });
  const to = (cursors: unknown[]): string => changed({ [param]: cursors.slice(-MAX_TRAIL).join('.') || null });
  const [first, previous] = trail.length > 0 ? [to([]), to(trail.slice(0, -1))] : [];
  const draw = ({ rows, next, has_more }: Listed<Row>): VNode => (
    <>
      {list.children(rows)}
      <div class="heading">
        {list.note && <p class="note">{list.note}</p>}
        <Turns first={first} previous={previous} next={has_more && to([...trail, next])} />
      </div>
    </>
  );
  return (
    <Loaded from={page} doing={list.doing}>
      {(found) => (found.rows.length > 0 ? draw(found) : <NoMatch where={list.shownWhere ?? where} />)}
    </Loaded>
  );
}

/** Says exactly what was asked, and does not guess why nothing answers to it. */
function NoMatch({ where }: { where: Where }): VNode {
  const { step, from, rows_from } = place.params;
  if (from ?? rows_from) {
    return (
      <Empty>
        The list ends before this page. <a href={restarted()}>Go to its start</a>
      </Empty>
    );
  }
  return (
    <Empty>
      No visible rollout {step !== undefined && (step === 'none' ? 'without a step ' : `of step ${step} `)}
      {isEmpty(where) ? 'is here' : ['passes ', <code key="where">{JSON.stringify(where)}</code>]}.{' '}
      {step !== undefined && <a href={changed({ step: null })}>Look in all steps</a>}
    </Empty>
  );
}
