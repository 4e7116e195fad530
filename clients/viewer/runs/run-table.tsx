import type { ComponentChildren, VNode } from 'preact';
import type { RunEntry } from '../../../lib/shapes/catalog.ts';
import { ago, bytes, count, counted, decimal } from '../format.ts';
import { type Column, sortingHead, Table } from '../lists/table.tsx';
import { changed, href, place } from '../place.ts';
import { chosenTags, withTags } from './run-filters.tsx';
import { MEASURES, type Measure } from './run-rows.ts';

const PAGE_SIZE = 50;

export const pickedRuns = (): string[] => place.params.picked?.split(',').filter(Boolean) ?? [];

function measureColumn(name: Measure, label: string, show: (value: number) => ComponentChildren): Column<RunEntry> {
  return {
    head: sortingHead('order', name, label),
    cell(run) {
      const value = MEASURES[name](run);
      const rests =
        name === 'reward' && run.last_step ? `The mean of ${counted(run.last_step.rollouts, 'rollout')}` : undefined;
      return (
        <td class="number" title={rests}>
          {value == null ? '–' : show(value)}
        </td>
      );
    },
  };
}

const Notes = ({ tags, error }: RunEntry): VNode => (
  <td class="fill">
    <div class="run-tags wrap">
      {tags.map((tag) => (
        <a key={tag} href={withTags([...chosenTags(), tag])} title="Filter by this tag">
          {tag}
        </a>
      ))}
      {error && <span class="error">{error}</span>}
    </div>
  </td>
);

function Pick({ name }: RunEntry): VNode {
  const picked = pickedRuns();
  const toggled = picked.includes(name) ? picked.filter((one) => one !== name) : [...picked, name];
  return (
    <td class="run-pick">
      <input
        type="checkbox"
        aria-label={`Compare ${name}`}
        checked={picked.includes(name)}
        onChange={() => location.replace(changed({ picked: toggled.join() || null }))}
      />
    </td>
  );
}

export function RunTable({ runs }: { runs: readonly RunEntry[] }): VNode {
  return (
    <Table
      rows={runs}
      pageSize={PAGE_SIZE}
      heading="Store"
      nameOf={({ name }) => ({ to: href('', {}, name), name })}
      columns={[
        measureColumn('records', 'Records', count),
        measureColumn('unflushed', 'Unflushed', count),
        measureColumn('step', 'Last step', count),
        measureColumn('reward', 'Reward', decimal),
        { head: <th>Tags</th>, cell: (run) => <Notes {...run} /> },
        measureColumn('size', 'Size', bytes),
        measureColumn('changed', 'Changed', ago),
        { head: <th>Compare</th>, cell: (run) => <Pick {...run} /> },
      ]}
    />
  );
}
