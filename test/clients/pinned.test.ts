// npm ignores a dependency's lock file and, from a tarball or git, its shrinkwrap. It does reuse a version that
// package.json names wherever that fits, so naming them all gives every install the locked ones.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { PROJECT_ROOT } from '../support/tools.ts';

interface Locked {
  readonly version: string;
  readonly dependencies?: Record<string, string>;
}

/** Types, and what only Arrow's own command uses. */
const NEVER_LOADED = /^(@types\/|command-line-)/;

const read = (file: string) => JSON.parse(readFileSync(join(PROJECT_ROOT, file), 'utf8'));

test('package.json names the locked version of every package that the product loads', () => {
  const pins: Record<string, string> = read('package.json').dependencies;
  const locked: Record<string, Locked> = read('package-lock.json').packages;
  const [paths, loose] = [new Set(['']), new Set<string>()];
  for (const path of paths) {
    for (const [name, range] of Object.entries(path ? (locked[path]?.dependencies ?? {}) : pins)) {
      if (NEVER_LOADED.test(name)) continue;
      const found = [`${path}/node_modules/${name}`, `node_modules/${name}`].find((place) => locked[place]) as string;
      const { version } = locked[found] as Locked;
      if (range !== version && pins[name] !== version) loose.add(`${name}@${version}`);
      paths.add(found);
    }
  }
  expect([...loose].join(' '), 'give these to `npm install`').toBe('');
});
