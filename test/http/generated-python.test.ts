import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { PYTHON_FILES, PYTHON_PACKAGE } from '../../scripts/python/files.ts';

test.for(Object.entries(PYTHON_FILES))("Python's %s is current", ([name, text]) => {
  expect(readFileSync(new URL(name, PYTHON_PACKAGE), 'utf8'), 'run `npm run generate`').toBe(text);
});
