import type { VNode } from 'preact';
import type { Rollout } from '../../../lib/shapes/reads.ts';
import { counted } from '../format.ts';
import { Id } from '../parts/id.tsx';
import { Reward } from '../parts/reward.tsx';
import { changed, href, place } from '../place.ts';
import type { StoreReader } from '../store-reader.ts';
import { entriesOn } from './branches.ts';
import { Grades } from './grades.tsx';
import { Message } from './message.tsx';
import { type Branch, type Entry, readOutline } from './outline.ts';
import { readMessages, type Shown } from './reads.ts';

const [HEAD, TAIL] = [25, 5];

/** A rollout beside others. A long one loses its middle, since its end holds its answer and its verdict. */
export interface ColumnOf {
  readonly row: Rollout;
  readonly findings: readonly Shown[];
  readonly head: readonly Shown[];
  readonly skipped: readonly Entry[];
  readonly tail: readonly Shown[];
  /** The conversations after the first, which alone is shown. */
  readonly further: readonly Branch[];
}

export async function readColumn(reader: StoreReader, row: Rollout): Promise<ColumnOf> {
  const outline = await readOutline(reader, row.rollout_id);
  const [first, ...further] = outline.branches;
  const found = outline.entries.filter(({ isFinding }) => isFinding);
  const entries = entriesOn(outline, first).filter(({ kind, isFinding }) => kind !== 'attached' && !isFinding);
  // Annotations must not crowd the verdict out.
  const end = Math.max(entries.findLastIndex(({ kind }) => kind !== 'annotation') + 1, entries.length - HEAD);
  const skipped = entries.slice(HEAD, Math.max(HEAD, end - TAIL));
  const [findings, shown] = await Promise.all([
    readMessages(reader, found),
    readMessages(reader, entries.toSpliced(HEAD, skipped.length)),
  ]);
  return { row, findings, head: shown.slice(0, HEAD), skipped, tail: shown.slice(HEAD), further };
}

interface ColumnProps {
  readonly column: ColumnOf;
  /** How many of its first messages are shown above, for all columns. */
  readonly shared: number;
  readonly mean: number | null;
}

export function Column({ column: { row, findings, head, skipped, tail, further }, shared, mean }: ColumnProps): VNode {
  const { rollout_id: id, reward, ...others } = row;
  const link = (at?: string): string => href('rollout', { id, at, find: place.params.find });
  const linkNearby = (at: string): string | undefined =>
    [...head, ...tail].some((shown) => shown.id === at) ? changed({ at }) : undefined;
  const show = (shown: Shown): VNode => (
    <Message
      key={shown.position}
      shown={shown}
      advantage={row.advantage}
      isTarget={shown.id === place.params.at}
      linkNearby={linkNearby}
    />
  );
  // A rollout's row has neither, and the shared messages show no one's.
  const inShared = (name: 'raw_reward' | 'score'): number | undefined =>
    head.slice(0, shared).findLast(({ record }) => record[name] !== undefined)?.record[name];
  return (
    <section class="column" aria-label={id}>
      <header class="stack">
        <h2 class="line">
          {reward === undefined ? (
            <small>ungraded</small>
          ) : (
            <Reward value={reward} mean={row.done === false ? null : mean} />
          )}
          {row.done === false && <small>under way</small>}
          <a href={link()}>
            <Id text={id} />
          </a>
        </h2>
        <Grades of={{ ...others, raw_reward: inShared('raw_reward'), score: inShared('score') }} />
      </header>
      <div class="transcript stack">
        {[...findings, ...head.slice(shared)].map(show)}
        {skipped.length > 0 && (
          <a class="skipped" href={link(skipped[0]?.id)}>
            {counted(skipped.length, 'more message')}
          </a>
        )}
        {tail.map(show)}
        {further.length > 0 && (
          <a class="skipped" href={link(further[0]?.id)}>
            {counted(further.length, 'more conversation')}
          </a>
        )}
      </div>
    </section>
  );
}
