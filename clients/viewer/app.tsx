import type { FunctionComponent, VNode } from 'preact';
import { useEffect, useLayoutEffect, useState } from 'preact/hooks';
import { Button } from './parts/controls.tsx';
import { EarlierVersion } from './parts/earlier-version.tsx';
import { Keys } from './parts/keys.tsx';
import { Empty } from './parts/states.tsx';
import { href, place } from './place.ts';
import { forgetToken, savedToken, TOKEN_NEEDED } from './request.ts';
import { useScrollMemory } from './scroll.ts';
import { GroupView } from './views/group.tsx';
import { GroupsView } from './views/groups.tsx';
import { Overview } from './views/overview.tsx';
import { ProblemView } from './views/problem.tsx';
import { RolloutView } from './views/rollout.tsx';
import { RolloutsView } from './views/rollouts.tsx';
import { SearchView } from './views/search.tsx';
import { StorageView } from './views/storage.tsx';
import { StoresView } from './views/stores.tsx';
import { TokenForm } from './views/token-form.tsx';
import { Watched } from './watch.tsx';

const VIEWS = new Map<string, FunctionComponent>([
  ['', Overview],
  ['groups', GroupsView],
  ['rollouts', RolloutsView],
  ['search', SearchView],
  ['storage', StorageView],
  ['problem', ProblemView],
  ['group', GroupView],
  ['rollout', RolloutView],
]);
const TABS = { '': 'Overview', groups: 'Groups', rollouts: 'Rollouts', search: 'Search', storage: 'Storage' };

export function App(): VNode {
  const { store, view, params } = place;
  const [needsToken, setNeedsToken] = useState(false);
  useLayoutEffect(() => addEventListener(TOKEN_NEEDED, () => setNeedsToken(true)), []);
  useEffect(() => {
    const step = params.step && `step ${params.step}`;
    document.title = [params.id ?? params.problem, step, store, 'Rollout Store'].filter(Boolean).join(' · ');
  }, [place]);
  useScrollMemory();

  const signOut = (): void => {
    forgetToken();
    setNeedsToken(true);
  };
  return (
    <>
      <header class="top row">
        <a class="brand line" href="#/">
          <img src="icon.svg" alt="" width={22} height={22} />
          Rollout Store
        </a>
        {store && <span class="store-name">{store}</span>}
        {store && (
          <nav aria-label="Views">
            {Object.entries(TABS).map(([tab, label]) => (
              <a key={tab} href={href(tab)} aria-current={tab === view && 'page'}>
                {label}
              </a>
            ))}
          </nav>
        )}
        {savedToken() && !needsToken && <Button label="Forget token" class="push" onClick={signOut} />}
      </header>
      <main class={view === 'group' ? 'stack wide' : 'stack'}>
        {needsToken ? <TokenForm onSaved={() => setNeedsToken(false)} /> : <View key={store} />}
      </main>
      <Keys />
    </>
  );
}

function View(): VNode {
  if (!place.store) return <StoresView />;
  const OfStore = VIEWS.get(place.view);
  if (!OfStore) return <Empty>There is no such view. Check the address, or pick one above.</Empty>;
  return (
    <Watched>
      <EarlierVersion />
      <OfStore />
    </Watched>
  );
}
