import type { VNode } from 'preact';
import { savedToken } from '../request.ts';
import { Empty } from './states.tsx';

/** In place of an empty list of stores. The service lists only those that the token covers. */
export function NoStores(): VNode {
  const stores = storesOf(savedToken() ?? '');
  return stores === '*' ? (
    <Empty>
      There is no store yet. For a synthetic run to look at, run <code>rollout-store demo</code>. For your own, run{' '}
      <code>rollout-store import STORE FILE</code>.
    </Empty>
  ) : (
    <Empty>
      This token is for <code>{stores}</code>, and covers no store. To see others, forget it and give another.
    </Empty>
  );
}

/** A signed token is a JWT that names its stores. Any other covers them all. */
function storesOf(token: string): string {
  const [, claims = ''] = token.split('.');
  try {
    return String(JSON.parse(atob(claims.replaceAll('-', '+').replaceAll('_', '/'))).stores ?? '*');
  } catch {
    return '*';
  }
}
