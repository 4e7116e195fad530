// What the docs point at exists: pages, headings, and the tests that hold the guarantees.

import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { PROJECT_ROOT } from '../support/tools.ts';

const PAGES = readdirSync(join(PROJECT_ROOT, 'docs'))
  .filter((name) => name.endsWith('.md'))
  .map((name) => `docs/${name}`);

const exists = (path: string): boolean => existsSync(join(PROJECT_ROOT, path));
const read = (path: string): string => readFileSync(join(PROJECT_ROOT, path), 'utf8');
const prose = (page: string): string => read(page).replace(/^```.*?^```/gms, '');
const linksOf = (page: string): string[] =>
  [...prose(page).matchAll(/\]\((?!https?:)([^)]+)\)/g)].map(([, link = '']) => link);

/** As GitHub makes them from the headings. */
const anchorsOf = (page: string): string[] =>
  [...prose(page).matchAll(/^#+ (.*)$/gm)].map(([, heading = '']) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test.for(['README.md', 'CHANGELOG.md', ...PAGES])('every link in %s leads to a file, and to its heading', (page) => {
  const broken = linksOf(page).filter((link) => {
    const [file, anchor] = link.split('#');
    const target = file ? join(dirname(page), file) : page;
    return !exists(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
  });
  expect(broken).toEqual([]);
});

test('the README links to every page', () => {
  expect(linksOf('README.md')).toEqual(expect.arrayContaining(PAGES));
});

test('every test that a guarantee names is in the file that it names', () => {
  const named = [...read('docs/guarantees.md').matchAll(/`([\w/-]+\.test\.ts)`(?:: ((?:"[^"]+"(?:, )?)+))?/g)];
  expect(named).not.toEqual([]);
  const missing = named.flatMap(([, file, titles = '']) => {
    if (!exists(`test/${file}`)) return [file];
    const source = read(`test/${file}`);
    return [...titles.matchAll(/"([^"]+)"/g)]
      .filter(([, title = '']) => !source.includes(title))
      .map(([title]) => `${file}: ${title}`);
  });
  expect(missing).toEqual([]);
});
