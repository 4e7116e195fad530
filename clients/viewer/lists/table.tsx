import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { Id } from '../parts/id.tsx';
import { Pager, pageOf } from '../parts/pager.tsx';
import { place, restarted } from '../place.ts';

const LONGEST_UNWRAPPED = 14;

export interface Column<Row> {
  readonly head: VNode;
  readonly cell: (row: Row) => VNode;
}

/** What names a row, and where it leads. Unset notes are left out. */
export interface Name {
  readonly to: string;
  readonly name: string | number | null;
  /** Stands for the name, which then goes among the notes. */
  readonly text?: string;
  /** Words that go under the name. */
  readonly caption?: string;
  readonly notes?: readonly (string | false | null | undefined)[];
}

export interface TableProps<Row> {
  readonly rows: readonly Row[];
  readonly heading: string;
  readonly nameOf: (row: Row) => Name;
  /** One that comes before the names. */
  readonly first?: Column<Row> | false;
  readonly columns: readonly (Column<Row> | false)[];
  readonly isDense?: boolean;
  /** If the rows are the whole list, and not a page of it. */
  readonly pageSize?: number;
}

export function Table<Row>({
  rows,
  heading,
  nameOf,
  first = false,
  columns,
  isDense,
  pageSize,
}: TableProps<Row>): VNode {
  const names = { head: <th>{heading}</th>, cell: (row: Row) => <NameCell {...nameOf(row)} /> };
  const shown = [first, names, ...columns].filter((one) => one !== false);
  const page = pageSize ? pageOf(rows, pageSize) : undefined;
  return (
    <>
      <div class={isDense ? 'table box dense' : 'table box'}>
        <table>
          <thead>
            <tr>{shown.map(({ head }) => head)}</tr>
          </thead>
          <tbody>
            {(page?.items ?? rows).map((row) => (
              <tr key={nameOf(row).to}>{shown.map(({ cell }) => cell(row))}</tr>
            ))}
          </tbody>
        </table>
      </div>
      {page && <Pager page={page} />}
    </>
  );
}

export const column = <Row,>(
  label: string,
  contentOf: (row: Row) => ComponentChildren,
  style = 'number',
): Column<Row> => ({
  head: <th class={style}>{wrappable(label)}</th>,
  cell: (row) => <td class={style}>{contentOf(row)}</td>,
});

/**
 * A click sorts by the column with the greatest first, the next with the least, and a third not at all. The URL's `param`
 * holds the column, after a "-" for the greatest first.
 */
export function sortingHead(param: string, name: string, label: string): VNode {
  const now = place.params[param];
  const direction = now === `-${name}` ? 'descending' : now === name ? 'ascending' : undefined;
  const next = direction === undefined ? `-${name}` : direction === 'descending' ? name : null;
  return (
    <th class="number" aria-sort={direction}>
      <a href={restarted({ [param]: next })} title={`Sort by ${name}`}>
        {wrappable(label)}
      </a>
    </th>
  );
}

/** A metric's name is often far wider than its values, so a long one may wrap after each `_` or `/`. */
function wrappable(label: string): ComponentChildren {
  if (label.length <= LONGEST_UNWRAPPED) return label;
  return <span class="column-name">{label.split(/(?<=[_/])/).flatMap((part, nth) => [part, <wbr key={nth} />])}</span>;
}

/** Its link opens the row. The row that was left is noted in the history, and takes the focus again on Back. */
function NameCell({ to, name, text, caption, notes = [] }: Name): VNode {
  const link = useRef<HTMLAnchorElement>(null);
  useEffect(() => {
    if (history.state?.leftRow === to) link.current?.focus({ preventScroll: true });
    const row = link.current?.closest('tr');
    if (row) row.onclick = () => history.replaceState({ ...history.state, leftRow: to }, '');
  }, [to]);
  const note = [text && name, ...notes].filter(Boolean).join(' · ');
  return (
    <td class={text ? 'name worded' : 'name'}>
      <a ref={link} class="row-link" href={to} data-item>
        {text ? <span class="excerpt">{text}</span> : <Id text={String(name ?? 'Not set')} />}
      </a>
      {caption && <small class="clipped">{caption}</small>}
      {note && (
        <small>
          <Id text={note} />
        </small>
      )}
    </td>
  );
}
