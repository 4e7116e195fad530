import type { RenderableProps, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { changed, go, type Place, place, restarted } from '../place.ts';
import { runsOf, zoomOf } from '../selection.ts';
import { useLoad } from '../use-load.ts';
import { smoothingOf } from './chart.tsx';

/** How a page's charts are drawn. */
export function CurveControls({ hasCharts = true, children }: RenderableProps<{ hasCharts?: boolean }>): VNode {
  const zoom = zoomOf();
  return (
    <div class="heading curve-controls">
      {children}
      {zoom && (
        <a class="chip" href={restarted({ zoom: null })} title="Zoom out">
          Steps {zoom[0]} to {zoom[1]}
        </a>
      )}
      {hasCharts && <Smoothing />}
    </div>
  );
}

/** Browsers limit how often a URL may change, so it does when the slider is let go. */
function Smoothing(): VNode {
  const [dragged, setDragged] = useState<{ at: Place; value: number }>();
  const value = dragged?.at === place ? dragged.value : smoothingOf();
  return (
    <label class="toggle push line">
      Smoothing
      <input
        type="range"
        min={0}
        max={0.99}
        step={0.01}
        value={value}
        onInput={({ currentTarget }) => setDragged({ at: place, value: currentTarget.valueAsNumber })}
        onChange={({ currentTarget }) => location.replace(changed({ smooth: currentTarget.valueAsNumber || null }))}
      />
      <span aria-hidden="true">{value.toFixed(2)}</span>
    </label>
  );
}

/** Adds and removes the other runs on the charts. */
export function CompareWith(): VNode {
  const runs = runsOf();
  const others = runs.slice(1);
  const stores = useLoad((reader) => reader.names(), []);
  const offered = stores.value?.filter((name) => !runs.includes(name)) ?? [];
  const comparing = (names: readonly string[]): string => restarted({ vs: names.join() || null });
  return (
    <>
      {others.map((name) => (
        <a key={name} class="chip" href={comparing(others.filter((one) => one !== name))} title="Stop comparing">
          vs {name}
        </a>
      ))}
      {offered.length > 0 && (
        <select
          aria-label="Compare with"
          value=""
          onChange={({ currentTarget }) => go(comparing([...others, currentTarget.value]))}
        >
          <option value="">Compare with…</option>
          {offered.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      )}
    </>
  );
}
