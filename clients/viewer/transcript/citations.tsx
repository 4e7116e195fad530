import type { VNode } from 'preact';
import { Id } from '../parts/id.tsx';
import { place } from '../place.ts';
import type { Citation } from './findings.ts';
import { returnToTarget } from './use-target.ts';

interface CitationsProps {
  readonly cites: readonly Citation[];
  readonly linkTo: (id: string) => string;
}

export function Citations({ cites, linkTo }: CitationsProps): VNode {
  return (
    <nav class="citations wrap" aria-label="Citations">
      <span class="muted">Cites</span>
      {cites.map(({ id, name }) =>
        name ? (
          // A browser does nothing for a link to where it is already.
          <a key={id} href={linkTo(id)} onClick={() => place.params.at === id && returnToTarget()}>
            {name}
          </a>
        ) : (
          <span key={id} class="warning">
            <Id text={id} />, which is no record of this rollout
          </span>
        ),
      )}
    </nav>
  );
}
