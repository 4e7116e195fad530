import type { ComponentChildren, VNode } from 'preact';
import type { Cursor, Filters, Where } from '../../../lib/shapes/reads.ts';
import { Turns } from '../parts/pager.tsx';
import { Empty, Loaded } from '../parts/states.tsx';
import { changed, type FIRST_PAGE, place, restarted } from '../place.ts';
import { isEmpty } from '../selection.ts';
import type { StoreReader } from '../store-reader.ts';
import { useRead } from '../use-read.ts';
import { useWatch } from '../watch.tsx';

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
  /** Its cursors count rows, which later records may push along. By default, if it has an order. */
  readonly isRanked?: boolean;
  /** By default, if it tests or sorts rollouts that the page has not narrowed. */
  readonly mayReadAll?: boolean;
  readonly doing: string;
  readonly load: (reader: StoreReader, query: Query & { limit: number; from?: number }) => Promise<Listed<Row>>;
  /** Goes beside the pager. */
  readonly note?: string;
  readonly children: (rows: readonly Row[]) => ComponentChildren;
}

/**
 * A list that the server gives a page at a time. The URL has the trail of cursors, so that there is a way back. A ranked
 * list keeps to the version of its first page, which follows the trail after a "v".
 */
export function PagedList<Query extends ListQuery, Row>(list: ListProps<Query, Row>): VNode {
  const { where, filters, order } = list.query;
  const { param = 'from', isRanked = order !== undefined } = list;
  const { mayReadAll = isEmpty(filters) && (order !== undefined || !isEmpty(where)) } = list;
  const [cursors, keptTo] = place.params[param]?.split('v') ?? [];
  const [trail, asOf] = [cursors?.split('.') ?? [], keptTo ? Number(keptTo) : undefined];
  const query = { ...list.query, limit: list.size, from: trail.length > 0 ? Number(trail.at(-1)) : undefined };
  const page = useRead((reader) => list.load(reader.at(asOf), query), [list.name, query, asOf], { mayReadAll });
  const isBehind = Number(asOf) < useWatch().counts.version && !place.params.as_of;
  const draw = ({ rows, next, has_more, version }: Listed<Row>): VNode => {
    const to = (way: unknown[]): string =>
      changed({ [param]: way.length > 0 ? way.slice(-MAX_TRAIL).join('.') + (isRanked ? `v${version}` : '') : null });
    const [first, previous] = trail.length > 0 ? [to([]), to(trail.slice(0, -1))] : [];
    return (
      <>
        {list.children(rows)}
        <div class="heading">
          {list.note && <p class="note">{list.note}</p>}
          {isBehind && (
            <p class="note">The store has changed since the first page. These pages stay as they were then.</p>
          )}
          <Turns first={first} previous={previous} next={has_more && to([...trail, next])} />
        </div>
      </>
    );
  };
  return (
    <Loaded from={asOf === undefined ? page : { ...page, isStale: false }} doing={list.doing}>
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
