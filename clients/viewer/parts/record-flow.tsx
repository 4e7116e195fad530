import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Observation, RejectedList } from '../../../lib/shapes/store.ts';
import { ago, bytes, count, counted, duration } from '../format.ts';
import { request } from '../request.ts';
import { useLoad } from '../use-load.ts';
import { Button } from './controls.tsx';
import { DownloadButton } from './download-button.tsx';
import { Failure, Loaded } from './states.tsx';

/** The way of a store's records, from added to merged, and what was set aside on it. */
export function RecordFlow({ counts }: { counts: Observation }): VNode {
  const { unflushed_rows, pending_wal_generations: generations } = counts;
  const lag = unflushed_rows > 0 ? `flush lag ${duration(counts.flush_lag_ms)}` : 'no flush lag';
  const copies = counts.duplicate_rows > 0 ? ` · ${counted(counts.duplicate_rows, 'duplicate')} dropped` : '';
  return (
    <>
      <div class="flow box quarters">
        <Stage label="Unflushed records" value={unflushed_rows} note={lag} />
        <Stage label="Generations" value={generations} note="sealed, awaiting a merge" />
        <Stage label="Base tables" value={counts.fragment_count - generations} note="merged and indexed" />
        <Stage
          label="Visible records"
          value={counts.row_count}
          note={`${bytes(counts.bytes)} · changed ${ago(counts.last_updated)}${copies}`}
        />
      </div>
      <Damage counts={counts} />
      {setAsideIn(counts) !== '' && <Rejected counts={counts} />}
    </>
  );
}

export function Damage({ counts: { damaged_tables: tables } }: { counts: Observation }): VNode | null {
  if (tables.length === 0) return null;
  return (
    <Failure>
      {counted(tables.length, 'damaged table')}, with positions{' '}
      {tables.map(({ from, until }) => `${count(from)} to ${count(until - 1)}`).join(', ')}. Those records cannot be
      read until you run <code>rollout-store repair</code>.
    </Failure>
  );
}

/** What the store took and did not keep, in words. Empty if there is nothing. */
export const setAsideIn = ({ conflicting_rows, fenced_rows, rejected_segments }: Observation): string =>
  Object.entries({
    'conflicting record': conflicting_rows,
    'fenced record': fenced_rows,
    'damaged segment': rejected_segments,
  })
    .flatMap(([noun, number]) => (number > 0 ? counted(number, noun) : []))
    .join(', ');

function Stage({ label, value, note }: { label: string; value: number; note: string }): VNode {
  return (
    <section class="stage stack" aria-label={label}>
      <h2>{label}</h2>
      <strong>{count(value)}</strong>
      <small>{note}</small>
    </section>
  );
}

const PAGE_SIZE = 10;

function Rejected({ counts }: { counts: Observation }): VNode {
  const { conflicting_rows, fenced_rows, rejected_segments } = counts;
  const [offset, setOffset] = useState(0);
  const list = useLoad(
    (reader) => reader.get<RejectedList>('/rejected', { offset, limit: PAGE_SIZE }),
    [offset, conflicting_rows, fenced_rows, rejected_segments],
  );
  return (
    <details class="card rejected">
      <summary>Rejected: {setAsideIn(counts)}</summary>
      <Loaded from={list}>
        {({ rejected, has_more }) => (
          <>
            {rejected.map(({ kind, id, write_token, reason, at, url }) => (
              <p key={url} class="row">
                <code>{id ?? write_token}</code>
                <span class="muted">
                  {reason} · {ago(at)}
                </span>
                <DownloadButton
                  name={id === undefined ? 'segment.bin' : `${kind}.json`}
                  load={async () => (await request(url.replace('/api/v1', ''))).arrayBuffer()}
                />
              </p>
            ))}
            {(has_more || offset > 0) && (
              <div class="pager">
                <Button label="Older" disabled={offset === 0} onClick={() => setOffset(offset - PAGE_SIZE)} />
                <Button label="Newer" disabled={!has_more} onClick={() => setOffset(offset + PAGE_SIZE)} />
              </div>
            )}
          </>
        )}
      </Loaded>
    </details>
  );
}
