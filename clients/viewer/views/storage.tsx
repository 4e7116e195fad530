import type { VNode } from 'preact';
import type { Observation } from '../../../lib/shapes/store.ts';
import { ago, count, decimal } from '../format.ts';
import { column, Table } from '../lists/table.tsx';
import { RecordFlow } from '../parts/record-flow.tsx';
import { href } from '../place.ts';
import { useWatch } from '../watch.tsx';

type Ended = Observation['rewinds'][number] & { readonly attempt: number };

/** Where the store's records are, what was set aside, and what rewinds have hidden. */
export function StorageView(): VNode {
  const { counts } = useWatch();
  const ended = counts.rewinds.map((rewind, attempt) => ({ ...rewind, attempt })).reverse();
  return (
    <>
      <div class="heading">
        <h1>Storage</h1>
        <a class="push" href={href()} data-key="u">
          Overview
        </a>
      </div>
      <RecordFlow counts={counts} />
      {ended.length > 0 && (
        <Table<Ended>
          rows={ended}
          pageSize={25}
          heading="Abandoned"
          nameOf={({ attempt, version }) => ({ name: `Attempt ${attempt}`, to: href('', { as_of: version }) })}
          columns={[
            column('Rewound to step', ({ step }) => decimal(step)),
            column('Last version', ({ version }) => count(version)),
            column('Ended', ({ at }) => (at === undefined ? decimal(at) : ago(at))),
          ]}
        />
      )}
    </>
  );
}
