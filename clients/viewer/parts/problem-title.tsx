import type { VNode } from 'preact';

interface TitleProps {
  /** What the page is of, such as "Group". */
  readonly kind: string;
  readonly id: string | undefined;
  readonly note?: string | false;
  readonly text: string | undefined;
}

/** A page's heading: the problem's text if it has one, and then the id goes under it. */
export function ProblemTitle({ kind, id, note, text }: TitleProps): VNode {
  const name = (
    <>
      <small>{kind}</small> {id} {note && <small>{note}</small>}
    </>
  );
  if (text === undefined) return <h1>{name}</h1>;
  return (
    <hgroup class="problem-title">
      <h1 class="excerpt" title={text}>
        {text}
      </h1>
      <p class="note">{name}</p>
    </hgroup>
  );
}
