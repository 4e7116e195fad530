import type { VNode } from 'preact';
import { place } from '../place.ts';

const EVERYWHERE = { 'j k': 'move', Enter: 'open', '[ ]': 'turn the page' };

function keysOf(): Record<string, string> {
  const { store, view, params } = place;
  if (!store) return EVERYWHERE;
  if (view === 'rollout')
    return {
      ...EVERYWHERE,
      u: 'up',
      '/': 'find',
      'p n': 'previous or next match',
      ...(!params.as_of && { a: 'annotate' }),
    };
  if (view === 'group' || view === 'storage') return { ...EVERYWHERE, u: 'up' };
  const steps = params.step !== undefined && { 'p n': 'previous or next step' };
  return { ...EVERYWHERE, ...(view && { u: 'up' }), '/': view === 'search' ? 'search' : 'filter', ...steps };
}

/** The keys that work on this page. */
export const Keys = (): VNode => (
  <footer class="keys">
    {Object.entries(keysOf()).map(([keys, effect]) => (
      <span key={keys}>
        {keys.split(' ').map((key) => (
          <kbd key={key}>{key}</kbd>
        ))}
        {effect}
      </span>
    ))}
  </footer>
);
