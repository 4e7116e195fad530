import type { VNode } from 'preact';
import { ago, bytes, count } from '../format.ts';
import { type Name, Table } from '../lists/table.tsx';
import { NoStores } from '../parts/no-stores.tsx';
import { Loaded } from '../parts/states.tsx';
import { href } from '../place.ts';
import { useLoad } from '../use-load.ts';

const POLLING = { everyMs: 10_000 };

export function StoresView(): VNode {
  const list = useLoad((reader) => reader.names(), [], POLLING);
  const nameOf = (name: string): Name => ({ to: href('', {}, name), name });
  const counts = { head: <CountHeads />, cell: (name: string) => <Counts name={name} /> };
  return (
    <>
      <h1>Stores</h1>
      <Loaded from={list}>
        {(stores) =>
          stores.length > 0 ? (
            <Table rows={stores} pageSize={20} heading="Store" nameOf={nameOf} columns={[counts]} />
          ) : (
            <NoStores />
          )
        }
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
  const { value: counts, error } = useLoad((reader) => reader.of(name).observe(), [], POLLING);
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
