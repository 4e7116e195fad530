import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import type { Observation } from '../../../lib/shapes/store.ts';
import type { StepRow } from '../curves/read-curve.ts';
import { count, counted, duration } from '../format.ts';
import { Damage, setAsideIn } from '../parts/record-flow.tsx';
import { href } from '../place.ts';
import { useWatch } from '../watch.tsx';
import { trendsIn } from './trends.ts';

/** Several times what the schedule takes to flush. */
const LONG_LAG_MS = 300_000;
const MOST_SHOWN = 6;

/** What is amiss in the store, and in the run's whole curve once that is read. Nothing, if all is well. */
export function Attention({ rows }: { rows?: readonly StepRow[] }): VNode {
  const { counts } = useWatch();
  const trends = useMemo(() => trendsIn(rows ?? []), [rows]);
  const items = [
    ...faultsOf(counts).map((text) => ({ text, to: href('storage') })),
    ...trends.map(({ text, step, flagged }) => ({
      text,
      to: href(flagged ? 'rollouts' : 'groups', { step, flagged }),
    })),
  ];
  return (
    <>
      <Damage counts={counts} />
      {items.length > 0 && (
        <section class="attention" aria-label="Needs attention">
          <h2>Needs attention</h2>
          <ul>
            {items.slice(0, MOST_SHOWN).map(({ text, to }) => (
              <li key={text}>
                <a href={to}>{text}</a>
              </li>
            ))}
            {items.length > MOST_SHOWN && <li class="muted">and {count(items.length - MOST_SHOWN)} more</li>}
          </ul>
        </section>
      )}
    </>
  );
}

function faultsOf(counts: Observation): string[] {
  const [setAside, { flush_lag_ms: lag, unflushed_rows }] = [setAsideIn(counts), counts];
  return [
    setAside && `Rejected: ${setAside}`,
    lag > LONG_LAG_MS ? `Not flushed for ${duration(lag)}: ${counted(unflushed_rows, 'record')}` : '',
  ].filter(Boolean);
}
