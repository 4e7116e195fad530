import { invalid, quote } from '../../lib/base/errors.ts';

export function storePath(name: string): string {
  // A URL drops these, and the request would go to another route.
  if (/^\.{0,2}$/.test(name)) throw invalid(`name: ${quote(name)} is not a store name; give one such as "run-1"`);
  return `/rollouts/${encodeURIComponent(name)}`;
}
