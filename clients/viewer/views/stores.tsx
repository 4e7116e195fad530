import type { VNode } from 'preact';
import { ago, bytes, count } from '../format.ts';
import { Table } from '../lists/table.tsx';
import { Pager, pageOf } from '../parts/pager.tsx';
import { Empty, Loaded } from '../parts/states.tsx';
import { href, type Place } from '../place.ts';
import { readStoreNames, StoreReader } from '../store-reader.ts';
import { useLoad } from '../use-load.ts';

const POLLING = { everyMs: 10_000 };

export function StoresView(place: Place): VNode {
  const list = useLoad(readStoreNames, [], POLLING);
  const counts = { head: <CountHeads />, cell: (name: string) => <Counts name={name} /> };
  return (
    <>
      <h1>Stores</h1>
      <Loaded from={list}>
        {(stores) => {
          if (stores.length === 0) {
            return (
              <Empty>
                There is no store yet. For a synthetic run to look at, run <code>rollout-store demo</code>. For your
                own, run <code>rollout-store import STORE FILE</code>.
              </Empty>
            );
          }
          const page = pageOf(stores, 20, place.params.page);
          return (
            <>
              <Table
                rows={page.items}
                heading="Store"
                nameOf={(name) => ({ to: href(name), name })}
                columns={[counts]}
              />
              <Pager place={place} page={page} />
            </>
          );
        }}
      </Loaded>
    </>
  );
}

const CountHeads = (): VNode => (
  <>
    <th class="number">Records</th>
    <th class="number">Unflushed</th>
    <th class="number optional">Size</th>
    <th class="number optional">Changed</th>
  </>
);

function Counts({ name }: { name: string }): VNode {
  const { value: counts, error } = useLoad((signal) => new StoreReader(name, signal).observe(), [], POLLING);
  return counts && !error ? (
    <>
      <td class="number">{count(counts.row_count)}</td>
      <td class="number">{count(counts.unflushed_rows)}</td>
      <td class="number optional">{bytes(counts.bytes)}</td>
      <td class="number optional">{ago(counts.last_updated)}</td>
    </>
  ) : (
    <td class={error ? 'warning' : 'number muted'} colSpan={4}>
      {error?.message ?? 'Loading…'}
    </td>
  );
}
